#include "ops/nn/swoosh.h"

#include "graph/runtime/context.h"
#include "kernels/nn/swoosh.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Tensor;

class Swoosh final : public graph::Op {
 public:
  explicit Swoosh(graph::Node& node)
      : x_(node.input("x", {.reads = true})),
        mask_(node.input("mask", {.reads = true})),
        y_(node.result(x_.shape)),
        knee_(node.get<double>("knee")),
        offset_(node.get<double>("offset")) {
    node.require(!mask_ || mask_.width() == x_.flattened().width(), "the mask has the wrong width");
  }

  void forward(Context& c) const override {
    c.run(kernels::SwooshForward{function(c), c.value(y_).data});
  }
  void backward(Context& c) const override {
    c.run(kernels::SwooshBackward{function(c), c.gradient(y_).data, c.gradient(x_).data});
  }

 private:
  kernels::Swoosh function(Context& c) const {
    return {c.ragged(x_.axis()), x_.flattened().width(), knee_, offset_,
            c.value(mask_).data, c.value(x_).data};
  }

  Tensor x_, mask_, y_;
  double knee_, offset_;
};

}  // namespace

Tensor swoosh_right(Tensor x) {
  return x.graph->add<Swoosh>(
      "SwooshR", {{"x", x}, {"mask", Tensor{}}, {"knee", 1.0}, {"offset", 0.313261687}});
}

Tensor swoosh_left(Tensor x, Tensor mask) {
  return x.graph->add<Swoosh>("SwooshL",
                              {{"x", x}, {"mask", mask}, {"knee", 4.0}, {"offset", 0.035}});
}

}  // namespace headroom::ops
