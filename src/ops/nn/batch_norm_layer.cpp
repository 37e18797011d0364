#include "ops/nn/batch_norm_layer.h"

namespace headroom::ops {

BatchNormLayer::BatchNormLayer(graph::Node& node, graph::Shape shape)
    : shape_(shape),
      state_{node.parameter("weight"), node.parameter("bias"), node.get<graph::Statistic>("mean"),
             node.get<graph::Statistic>("variance"),
             static_cast<float>(node.get<double>("epsilon"))},
      frozen_((node.get<bool>("frozen") || state_.weight.frozen()) && is_running()),
      silu_(node.get<bool>("silu")) {
  node.require(state_.weight.size == shape.width && shape.fold == 1,
               "the weight does not match the input's width");
}

void BatchNormLayer::save_moments(graph::Node& node) {
  moments_ = node.saved({is_running() ? graph::Graph::groups() : graph::Graph::utterances(),
                         shape_.width, 3, graph::Element::kWide});
}

Pointer BatchNormLayer::take_sums(Carver& memory, const graph::Sizes& sizes) const {
  return memory.take(2 * sizes.total(moments_.axis()) * shape_.width, wide(sizes.type()));
}

kernels::BatchNormForward BatchNormLayer::forward(graph::Context& c, Pointer x, Pointer y) const {
  return {norm(c, x), y, c.value(state_.mean), c.value(state_.variance)};
}

kernels::BatchNormBackward BatchNormLayer::backward(graph::Context& c, Pointer x, Pointer dy,
                                                    Pointer dx) const {
  return {.norm = norm(c, x),
          .dy = dy,
          .dx = dx,
          .dweight = c.gradient(state_.weight).data,
          .dbias = c.gradient(state_.bias).data,
          .mean_tally = is_running() ? c.tally(state_.mean) : Pointer{},
          .variance_tally = c.tally(state_.variance),
          .sums = take_sums(c.workspace(), c.sizes())};
}

kernels::BatchNorm BatchNormLayer::norm(graph::Context& c, Pointer x) const {
  return {
      .frames = c.ragged(shape_.axis),
      .groups = c.ragged(is_running() ? graph::Graph::group_members() : graph::Graph::utterances()),
      .width = shape_.width,
      .epsilon = state_.epsilon,
      .frozen = frozen_,
      .silu = silu_,
      .x = x,
      .weight = c.value(state_.weight).data,
      .bias = c.value(state_.bias).data,
      .moments = c.value(moments_).data};
}

}  // namespace headroom::ops
