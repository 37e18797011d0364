#include "families/quartznet/encoder.h"

#include <cmath>

#include "ops/nn/pointwise.h"

namespace headroom::quartznet {
namespace {

constexpr float kNormEpsilon = 1e-3F;
// A unit takes five indices in NeMo's module list, since its activation and dropout count too.
constexpr int kNamesInUnit = 5;

// Adds a convolution's weight, with Xavier initialisation.
Parameter convolution(const nn::Module& module, int outputs, int inputs, int taps) {
  const float bound = std::sqrt(6.0F / static_cast<float>((inputs + outputs) * taps));
  return module.parameter("conv.weight", {outputs, inputs, taps},
                          {Initializer::Kind::kUniform, bound});
}

}  // namespace

Encoder::Unit Encoder::make_unit(const nn::Module& list, int first, int inputs, int outputs,
                                 int taps, ops::Spacing spacing) {
  const Parameter depthwise = taps > 0 ? convolution(list / first++, inputs, 1, taps) : Parameter{};
  Unit unit{.depthwise = depthwise,
            .pointwise = {list / first / "conv",
                          convolution(list / first, outputs, inputs, 1),
                          {outputs, inputs, 1}},
            .spacing = spacing};
  const nn::Module norm = list / (first + 1);
  unit.norm = {norm.parameter("weight", {outputs}, Initializer::constant(1)),
               norm.parameter("bias", {outputs}, Initializer::constant(0)),
               norm.statistic("running_mean", outputs, 0),
               norm.statistic("running_var", outputs, 1), kNormEpsilon};
  return unit;
}

Encoder::Encoder(const nn::Module& module, const Config& config, int mel_bins) : width_(mel_bins) {
  const int last = static_cast<int>(config.channels.size()) - 1;
  for (int kind = 0; kind <= last; ++kind) {
    const bool residual = kind > 0 && kind < last - 1;
    const int channels = config.channels[kind];
    const ops::Spacing spacing{.stride = kind == 0 ? 2 : 1, .dilation = kind == last - 1 ? 2 : 1};
    for (int copy = 0; copy < (residual ? config.copies : 1); ++copy) {
      const nn::Module place = module / "encoder" / static_cast<int>(blocks_.size());
      Block& block = blocks_.emplace_back(Block{place.name()});
      for (int unit = 0; unit < (residual ? config.units : 1); ++unit) {
        block.units.push_back(make_unit(place / "mconv", kNamesInUnit * unit,
                                        unit == 0 ? width_ : channels, channels,
                                        kind == last ? 0 : config.taps[kind], spacing));
      }
      if (residual) block.shortcut = make_unit(place / "res.0", 0, width_, channels, 0, {});
      width_ = channels;
    }
  }
}

Tensor Encoder::Unit::operator()(Tensor x, const nn::Mode& mode) const {
  if (depthwise) x = ops::depthwise_conv1d(x, depthwise, {}, spacing);
  return ops::batch_norm(pointwise(x), norm, mode.frozen_statistics);
}

Tensor Encoder::operator()(Tensor features, const nn::Mode& mode) const {
  const auto activated = [&](Tensor y) {
    return ops::dropout(ops::activate(y, ops::Activation::kRelu), mode.dropout.encoder);
  };
  Tensor x = features;
  for (const Block& block : blocks_) {
    const graph::Graph::Scope scope(*x.graph, block.name, true);
    Tensor y = block.units.front()(x, mode);
    for (size_t i = 1; i < block.units.size(); ++i) y = block.units[i](activated(y), mode);
    if (const std::optional<Unit>& shortcut = block.shortcut)
      y = ops::residual(y, (*shortcut)(x, mode));
    x = activated(y);
  }
  return x;
}

}  // namespace headroom::quartznet
