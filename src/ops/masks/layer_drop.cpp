#include "ops/masks/layer_drop.h"

#include "graph/runtime/context.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Tensor;

class LayerDrop final : public graph::Op {
 public:
  explicit LayerDrop(graph::Node& node)
      : input_(node.input("input")),
        output_(node.input("output")),
        y_(node.result(input_.shape)),
        rate_(node.get<double>("rate")) {
    node.require(input_.shape == output_.shape, "the layer changes the shape");
  }

  void forward(Context& c) const override {
    c.device().copy(c.value(y_).data, c.value(drops(c) ? input_ : output_).data, bytes(c));
  }

  void backward(Context& c) const override {
    const Pointer taken = c.gradient(drops(c) ? input_ : output_).data;
    const Pointer other = c.gradient(drops(c) ? output_ : input_).data;
    if (taken) c.device().copy(taken, c.gradient(y_).data, bytes(c));
    if (other) c.device().zero(other, bytes(c));
  }

 private:
  bool drops(const Context& c) const { return c.step_key().uniform(0) < rate_; }
  int64_t bytes(const Context& c) const { return y_.shape.bytes(c.sizes()); }

  Tensor input_, output_, y_;
  double rate_;
};

}  // namespace

Tensor layer_drop(Tensor input, Tensor output, double rate) {
  if (rate == 0) return output;
  return input.graph->add<LayerDrop>("LayerDrop",
                                     {{"input", input}, {"output", output}, {"rate", rate}});
}

}  // namespace headroom::ops
