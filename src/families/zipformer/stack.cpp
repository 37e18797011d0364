#include "families/zipformer/stack.h"

#include <cmath>

#include "ops/attention/positions.h"
#include "ops/masks/masks.h"
#include "ops/nn/channels.h"
#include "ops/nn/frame_rate.h"

namespace headroom::zipformer {

LayerStack::LayerStack(const nn::Module& module, const Config& config, int index)
    : module_(module),
      layers_module_(module / (config.factors[index] > 1 ? "encoder.layers" : "layers")),
      shape_(config.stack(index)),
      encoding_width_(config.encoding_width),
      index_(index),
      stacks_(config.stacks()) {
  if (shape_.factor > 1) downsampling_ = module.parameter("downsample.bias", {shape_.factor}, {});
  for (int layer = 0; layer < shape_.layers; ++layer)
    layers_.emplace_back(layers_module_ / layer, config, shape_);
  if (shape_.factor > 1) bypass_.emplace(module / "out_combiner", shape_.width);
}

// The layers' skip rates fall one after the other, over the first 4,000 batches of the schedule.
Ramp LayerStack::skip_rate(int layer, const Ramps& ramps) const {
  const auto start = [&](double of_layer) {
    return 4000 * (index_ + 1 + of_layer / shape_.layers) / (stacks_ + 1);
  };
  return ramps.through({{start(layer), 0.5}, {start(layer + 1), 0.035 * std::sqrt(shape_.factor)}});
}

Tensor LayerStack::operator()(Tensor x, Tensor channel_skips, const nn::Horizon& outer,
                              const Ramps& ramps) const {
  graph::Graph& graph = *x.graph;
  const graph::Graph::Scope scope(graph, module_.name());
  const Tensor input = ops::with_width(x, shape_.width);
  x = downsampling_ ? ops::downsample(input, downsampling_) : input;
  const nn::Horizon horizon = outer.slower(shape_.factor);
  const Tensor positions = ops::compact_positions(graph, horizon.key_frames(x.axis()),
                                                  encoding_width_, ramps.constant(0.15));
  const Tensor mask = ops::mask_upper_channels(channel_skips, shape_.width, shape_.unmasked_width);
  x = ops::masked(x, mask);
  for (int layer = 0; layer < shape_.layers; ++layer) {
    const graph::Graph::Scope block(graph, (layers_module_ / layer).name(), true);
    x = ops::masked(layers_[layer](x, positions, horizon, ramps, skip_rate(layer, ramps)), mask);
  }
  return bypass_ ? (*bypass_)(input, ops::upsample(x, shape_.factor, input.axis()), ramps) : x;
}

}  // namespace headroom::zipformer
