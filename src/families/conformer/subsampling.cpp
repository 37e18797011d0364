#include "families/conformer/subsampling.h"

#include "ops/conv/convolution.h"
#include "ops/conv/dense_conv2d.h"
#include "ops/nn/pointwise.h"

namespace headroom::conformer {

Subsampling::Subsampling(const nn::Module& module, const Architecture& config, int mel_bins)
    : name_(module.name()),
      is_causal_(config.causal_subsampling),
      stem_(module / "layers" / 0, {config.subsampling_channels, 1, 3, 3}),
      stages_(make_stages(module / "layers", config)),
      projection_(module / "linear",
                  {config.width, config.subsampling_channels * lengths(config).of(mel_bins)}) {}

// Layers are numbered as in a PyTorch Sequential, where each ReLU takes a number too.
std::vector<Subsampling::Stage> Subsampling::make_stages(const nn::Module& layers,
                                                         const Architecture& config) {
  const int channels = config.subsampling_channels;
  std::vector<Stage> stages;
  int layer = 2;
  for (int factor = 2; factor < config.subsampling_factor; factor *= 2) {
    if (config.subsampling == Config::Subsampling::kDense) {
      stages.push_back({nn::Affine(layers / layer, {channels, channels, 3, 3})});
      layer += 2;
    } else {
      stages.push_back({nn::Affine(layers / layer, {channels, 1, 3, 3}),
                        nn::Linear(layers / (layer + 1), {channels, channels, 1, 1})});
      layer += 3;
    }
  }
  return stages;
}

Tensor Subsampling::operator()(Tensor features) const {
  const graph::Graph::Scope scope(*features.graph, name_, true);
  Tensor image = ops::stem_conv2d(features, stem_.weight, stem_.bias, is_causal_);
  const kernels::Stepping halving{.stride = 2, .padding = is_causal_ ? 2 : 1, .end_padding = 1};
  for (const Stage& stage : stages_) {
    const auto& [weight, bias] = stage.strided;
    image = stage.pointwise
                ? (*stage.pointwise)(ops::depthwise_conv2d(image, weight, bias, is_causal_))
                : ops::dense_conv2d(image, weight, bias, halving, halving);
    image = ops::activate(image, ops::Activation::kRelu);
  }
  return projection_(ops::flatten_by_channel(image));
}

}  // namespace headroom::conformer
