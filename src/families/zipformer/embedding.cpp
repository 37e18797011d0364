#include "families/zipformer/embedding.h"

#include "ops/conv/convolution.h"
#include "ops/conv/dense_conv2d.h"
#include "ops/masks/masks.h"
#include "ops/nn/swoosh.h"

namespace headroom::zipformer {
namespace {

struct EmbeddingStage {
  kernels::Stepping time, frequency;
  double most_size;
};
constexpr std::array<EmbeddingStage, 3> kStages = {
    {{.time = {.stride = 1}, .frequency = {.stride = 1, .padding = 1}, .most_size = 1},
     {.time = {.stride = 2}, .frequency = {.stride = 2}, .most_size = 4},
     {.time = {.stride = 1}, .frequency = {.stride = 2}, .most_size = 4}}};

}  // namespace

Embedding::Embedding(const nn::Module& module, const Config& config, int mel_bins)
    : name_(module.name()),
      convolutions_{
          nn::Affine(module / "conv.0", {config.front_channels[0], 1, 3, 3}),
          nn::Affine(module / "conv.4", {config.front_channels[1], config.front_channels[0], 3, 3}),
          nn::Affine(module / "conv.7",
                     {config.front_channels[2], config.front_channels[1], 3, 3})},
      depthwise_(module / "convnext.depthwise_conv", {config.front_channels[2], 1, 7, 7}),
      expansion_(module / "convnext.pointwise_conv1",
                 {int64_t{3} * depthwise_.weight.rows, depthwise_.weight.rows, 1, 1}),
      contraction_(module / "convnext.pointwise_conv2",
                   {depthwise_.weight.rows, expansion_.weight.rows, 1, 1}, true, 0.01F),
      projection_(module / "out",
                  {config.widths.front(), int64_t{depthwise_.weight.rows} * bins_left(mel_bins)}),
      norm_(module / "out_norm", config.widths.front()) {}

int Embedding::bins_left(int mel_bins) {
  int64_t bins = mel_bins;
  for (const EmbeddingStage& stage : kStages) bins = ops::convolved_length(bins, stage.frequency);
  return static_cast<int>(bins);
}

Tensor Embedding::convolve(Tensor features, const Ramps& ramps) const {
  const graph::Graph::Scope scope(*features.graph, name_ + ".conv", true);
  Tensor image = ops::as_image(features);
  for (size_t i = 0; i < kStages.size(); ++i) {
    const auto& [time, frequency, most_size] = kStages[i];
    image =
        ops::dense_conv2d(image, convolutions_[i].weight, convolutions_[i].bias, time, frequency);
    // The first convolution reads raw log energies, so its gradient is the first to overflow.
    if (i == 0 && ramps.trains()) image = ops::scale_gradient(image, 0.2);
    image = ops::balance(image, {.least_positive = 0.05,
                                 .most_positive = 0.95,
                                 .least_size = 0.2,
                                 .most_size = most_size,
                                 .chance = usual_balancer_chance(ramps)});
    image = ops::swoosh_right(image);
  }
  return image;
}

Tensor Embedding::convnext(Tensor image, const Ramps& ramps) const {
  const Tensor kept = ops::draw_skips(*image.graph, ramps.through({{0, 0.2}, {20000, 0.015}}));
  Tensor x = expansion_(ops::depthwise_conv7x7(image, depthwise_.weight, depthwise_.bias));
  x = contraction_(ops::swoosh_left(ops::balance(x, hidden_balancing(ramps))));
  x = ops::balance(ops::add_masked(image, x, kept), {.least_positive = 0.4,
                                                     .most_positive = 0.6,
                                                     .least_size = 1,
                                                     .most_size = 6,
                                                     .chance = usual_balancer_chance(ramps)});
  return whiten(x, ramps, {.first_limit = 5, .last_limit = 5});
}

Tensor Embedding::operator()(Tensor features, const Ramps& ramps) const {
  Tensor x = convolve(features, ramps);
  const graph::Graph::Scope scope(*x.graph, name_, true);
  x = projection_(ops::flatten_by_channel(convnext(x, ramps)));
  x = norm_(whiten(x, ramps, {.first_limit = 4, .last_limit = 8, .strength = 0.02}), ramps);
  return ops::masked(x, ops::draw_dropout(*x.graph, dropout_rate(ramps), x.width()));
}

}  // namespace headroom::zipformer
