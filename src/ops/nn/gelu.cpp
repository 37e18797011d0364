#include "ops/nn/gelu.h"

#include "graph/runtime/context.h"
#include "kernels/nn/gelu.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Tensor;

// The pass fuse_dropout gives it a dropout rate. fuse_bias_gradient gives it the bias that its
// input already has, so that it sums that bias's gradient.
class Gelu final : public graph::Op {
 public:
  explicit Gelu(graph::Node& node)
      : x_(node.input("x", {.reads = true})),
        input_bias_(node.parameter("input_bias")),
        y_(node.result(x_.shape)),
        dropout_(node.get<double>("dropout")) {}

  void forward(Context& c) const override {
    c.run(kernels::GeluForward{function(c), c.value(x_).data, c.value(y_).data});
  }
  void backward(Context& c) const override {
    c.run(kernels::GeluBackward{function(c), c.value(x_).data, c.gradient(y_).data,
                                c.gradient(x_).data, c.gradient(input_bias_).data});
  }

 private:
  kernels::Pointwise function(const Context& c) const {
    return {c.ragged(x_.axis()), x_.flattened().width(), kernels::Activation::kIdentity,
            c.dropout(dropout_), 1};
  }

  Tensor x_;
  graph::Parameter input_bias_;
  Tensor y_;
  double dropout_;
};

}  // namespace

Tensor gelu(Tensor x) {
  return x.graph->add<Gelu>("GELU",
                            {{"x", x}, {"dropout", 0.0}, {"input_bias", graph::Parameter{}}});
}

}  // namespace headroom::ops
