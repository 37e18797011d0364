#include "families/wav2vec2/feature_extractor.h"

#include <cmath>

#include "ops/nn/gelu.h"

namespace headroom::wav2vec2 {

FeatureExtractor::FeatureExtractor(const nn::Module& module, const Config& config)
    : name_(module.name()), norm_over_time_(config.conv_norm == Config::ConvNorm::kGroup) {
  for (int i = 0; i < std::ssize(config.conv_channels); ++i) {
    const nn::Module own = module / "conv_layers" / i;
    const int inputs = i == 0 ? 1 : config.conv_channels[i - 1];
    const int outputs = config.conv_channels[i];
    const int taps = config.conv_taps[i];
    const auto he = Initializer::normal(std::sqrt(2 / static_cast<float>(inputs * taps)));
    Layer& layer = layers_.emplace_back();
    layer.convolution = {.weight = own.parameter("conv.weight", {outputs, inputs, taps}, he),
                         .stride = config.conv_strides[i]};
    if (config.conv_biases) layer.convolution.bias = own.parameter("conv.bias", {outputs}, {});
    if (i == 0 || !norm_over_time_) layer.norm.emplace(own / "layer_norm", outputs);
  }
}

// The extractor is one recomputable block, so if memory is short, only its input is kept while the
// Transformer runs.
Tensor FeatureExtractor::operator()(Tensor waveform) const {
  const graph::Graph::Scope scope(*waveform.graph, name_, true);
  Tensor x = waveform;
  for (const auto& [convolution, norm] : layers_) {
    x = ops::dense_conv1d(x, convolution);
    if (norm) x = norm_over_time_ ? ops::instance_norm(x, norm->weight, norm->bias) : (*norm)(x);
    x = ops::gelu(x);
  }
  return x;
}

}  // namespace headroom::wav2vec2
