#include "families/zipformer/embedding.h"

#include "ops/conv/convolution.h"
#include "ops/conv/dense_conv2d.h"
#include "ops/nn/masks.h"
#include "ops/nn/swoosh.h"

namespace headroom::nn::zipformer {
namespace {

struct Stage {
  kernels::Stepping time, frequency;
  double most_size;
};
constexpr std::array<Stage, 3> kStages = {
    {{{1, 0}, {1, 1}, 1}, {{2, 0}, {2, 0}, 4}, {{1, 0}, {2, 0}, 4}}};

}  // namespace

Embedding::Embedding(const Module& module, const ZipformerConfig& config, int mel_bins)
    : name_(module.name()),
      convolutions_{
          Affine(module / "conv.0", {config.front_channels[0], 1, 3, 3}),
          Affine(module / "conv.4", {config.front_channels[1], config.front_channels[0], 3, 3}),
          Affine(module / "conv.7", {config.front_channels[2], config.front_channels[1], 3, 3})},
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
  for (const Stage& stage : kStages) bins = ops::convolved_length(bins, stage.frequency);
  return static_cast<int>(bins);
}

Tensor Embedding::convolve(Tensor features, const Pace& pace) const {
  const graph::Graph::Scope scope(*features.graph, name_ + ".conv", true);
  Tensor image = ops::as_image(features);
  for (size_t i = 0; i < kStages.size(); ++i) {
    const auto& [time, frequency, most_size] = kStages[i];
    image =
        ops::dense_conv2d(image, convolutions_[i].weight, convolutions_[i].bias, time, frequency);
    // Its inputs are raw log energies, which make this gradient the first to overflow.
    if (i == 0 && pace.trains()) image = ops::scale_gradient(image, 0.2);
    image = ops::balance(image, {0.05, 0.95, 0.2, most_size, usual_balancer_chance(pace)});
    image = ops::swoosh_right(image);
  }
  return image;
}

Tensor Embedding::convnext(Tensor image, const Pace& pace) const {
  const Tensor kept = ops::draw_skips(*image.graph, pace({{0, 0.2}, {20000, 0.015}}));
  Tensor x = expansion_(ops::depthwise_conv7x7(image, depthwise_.weight, depthwise_.bias));
  x = contraction_(ops::swoosh_left(ops::balance(x, hidden_balancing(pace))));
  x = ops::balance(ops::add_masked(image, x, kept), {0.4, 0.6, 1, 6, usual_balancer_chance(pace)});
  return ops::whiten(x, whitening(pace, 5, 5));
}

Tensor Embedding::operator()(Tensor features, const Pace& pace) const {
  Tensor x = convolve(features, pace);
  const graph::Graph::Scope scope(*x.graph, name_, true);
  x = projection_(ops::flatten_by_channel(convnext(x, pace)));
  x = norm_(ops::whiten(x, whitening(pace, 4, 8, 0.02)), pace);
  return ops::masked(x, ops::draw_dropout(*x.graph, dropout_rate(pace), x.width()));
}

}  // namespace headroom::nn::zipformer
