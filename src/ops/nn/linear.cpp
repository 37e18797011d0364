#include "ops/nn/linear.h"

#include "graph/runtime/context.h"
#include "kernels/nn/copy.h"
#include "ops/nn/bias.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Node;

class Linear final : public graph::Op {
 public:
  explicit Linear(Node& node)
      : x_(node.input("x",
                      {.reads = !node.get<Parameter>("weight").frozen(), .accumulates = true})),
        weight_(node.parameter("weight")),
        bias_(node.parameter("bias")),
        y_(node.result({x_.axis(), weight_.rows, x_.shape.fold})) {
    node.require(weight_.columns() == x_.width(), "the weight does not match the input's width");
  }

  void forward(Context& c) const override {
    c.multiply({.a = c.value(x_),
                .b = c.value(weight_).t(),
                .result = c.value(y_),
                .bias = c.value(bias_).data});
  }

  void backward(Context& c) const override {
    const Matrix dy = c.gradient(y_);
    if (c.gradient(x_).data) c.multiply({dy, c.value(weight_), c.gradient(x_), c.accumulates(x_)});
    if (!weight_.frozen()) c.multiply({dy.t(), c.value(x_), c.gradient(weight_), true});
    add_bias_gradient(c, y_, bias_);
  }

 private:
  Tensor x_;
  Parameter weight_, bias_;
  Tensor y_;
};

class Embedding final : public graph::Op {
 public:
  explicit Embedding(Node& node)
      : ids_(node.input("ids", {.reads = true})),
        table_(node.parameter("table")),
        y_(node.result({ids_.axis(), table_.columns()})),
        frozen_(node.get<int>("frozen_row")) {}

  void forward(Context& c) const override {
    c.run(kernels::MoveRows{c.value(table_).data, c.value(y_).data, c.integers(ids_), c.rows(y_),
                            y_.width(), false});
  }

  void backward(Context& c) const override {
    c.run(kernels::AddRowsByIndex{c.gradient(y_).data, c.gradient(table_).data, c.integers(ids_),
                                  c.rows(y_), table_.rows, y_.width(), frozen_});
  }

 private:
  Tensor ids_;
  Parameter table_;
  Tensor y_;
  int frozen_;
};

}  // namespace

Tensor linear(Tensor x, Parameter weight, Parameter bias) {
  return x.graph->add<Linear>("linear", {{"x", x}, {"weight", weight}, {"bias", bias}});
}

Tensor embedding(Tensor ids, Parameter table, int frozen) {
  return ids.graph->add<Embedding>("embedding",
                                   {{"ids", ids}, {"table", table}, {"frozen_row", frozen}});
}

}  // namespace headroom::ops
