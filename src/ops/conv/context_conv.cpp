#include "ops/conv/context_conv.h"

#include "graph/runtime/context.h"
#include "kernels/conv/context_conv.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Parameter;
using graph::Tensor;
using kernels::kContextGroup;

class ContextConv final : public graph::Op {
 public:
  explicit ContextConv(graph::Node& node)
      : x_(node.input("x", {.reads = true})),
        weight_(node.parameter("weight")),
        y_(node.result(x_.shape, {.reads = true})) {
    node.require(weight_.rows == x_.width() && x_.width() % kContextGroup == 0,
                 "the weight has the wrong shape");
  }

  void forward(Context& c) const override {
    c.run(kernels::ContextConvForward{conv(c), c.value(y_).data});
  }
  void backward(Context& c) const override {
    c.run(kernels::ContextConvBackward{conv(c), c.value(y_).data, c.gradient(y_).data,
                                       c.gradient(x_).data, c.gradient(weight_).data});
  }

 private:
  kernels::ContextConv conv(Context& c) const {
    return {c.ragged(x_.axis()), x_.width(),           weight_.columns() / kContextGroup, 1,
            c.value(x_).data,    c.value(weight_).data};
  }

  Tensor x_;
  Parameter weight_;
  Tensor y_;
};

}  // namespace

Tensor context_conv(Tensor x, Parameter weight) {
  return x.graph->add<ContextConv>("context convolution", {{"x", x}, {"weight", weight}});
}

}  // namespace headroom::ops
