#include "ops/nn/gelu.h"

#include "graph/runtime/context.h"
#include "kernels/nn/gelu.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Tensor;

// The pass fuse_dropout gives it a dropout rate.
class Gelu final : public graph::Op {
 public:
  explicit Gelu(graph::Node& node)
      : x_(node.input("x", {.reads = true})),
        y_(node.result(x_.shape)),
        dropout_(node.get<double>("dropout")) {}

  void forward(Context& c) const override { run(c, {}, c.value(y_).data); }
  void backward(Context& c) const override { run(c, c.gradient(y_).data, c.gradient(x_).data); }

 private:
  void run(Context& c, Pointer dy, Pointer result) const {
    c.run(kernels::Gelu{c.ragged(x_.axis()), x_.flattened().width(), c.dropout(dropout_),
                        c.value(x_).data, dy, result});
  }

  Tensor x_, y_;
  double dropout_;
};

}  // namespace

Tensor gelu(Tensor x) { return x.graph->add<Gelu>("GELU", {{"x", x}, {"dropout", 0.0}}); }

}  // namespace headroom::ops
