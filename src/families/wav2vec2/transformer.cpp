#include "families/wav2vec2/transformer.h"

#include <cmath>

#include "ops/attention/attention.h"
#include "ops/masks/layer_drop.h"
#include "ops/nn/gelu.h"
#include "ops/nn/pointwise.h"

namespace headroom::wav2vec2 {
namespace {

using Scope = graph::Graph::Scope;

// The gain starts at the norm that each tap's weights are expected to have.
ops::DenseConv1d position_convolution(const nn::Module& module, int width, const Config& c) {
  const int inputs = width / c.position_groups;
  const float deviation = 2 / std::sqrt(static_cast<float>(c.position_taps * width));
  const float norm = deviation * std::sqrt(static_cast<float>(width * inputs));
  return {
      .weight = module.parameter("weight_v", {width, inputs, c.position_taps},
                                 Initializer::normal(deviation)),
      .bias = module.parameter("bias", {width}, {}),
      .gain = module.parameter("weight_g", {1, 1, c.position_taps}, Initializer::constant(norm)),
      .groups = c.position_groups,
      .is_centered = true};
}

}  // namespace

TransformerLayer::TransformerLayer(const nn::Module& module, const nn::EncoderSizes& c,
                                   bool norm_first)
    : name_(module.name()),
      heads_(c.heads),
      norm_first_(norm_first),
      qkv_(module / "attention.qkv_proj", {3 * c.width, c.width}),
      out_(module / "attention.out_proj", {c.width, c.width}),
      attention_norm_(module / "layer_norm", c.width),
      expand_(module / "feed_forward.intermediate_dense", {c.feed_forward, c.width}),
      contract_(module / "feed_forward.output_dense", {c.width, c.feed_forward}),
      feed_forward_norm_(module / "final_layer_norm", c.width) {}

Tensor TransformerLayer::operator()(Tensor input, const nn::Mode& mode) const {
  const Scope scope(*input.graph, name_, true);
  const nn::DropoutRates& dropout = mode.dropout;
  const auto attend = [&](Tensor x) {
    const auto [q, k, v] = ops::split_heads(qkv_(x), heads_);
    return out_(ops::attention(q, k, v, {}, {}, {.dropout = dropout.attention}));
  };
  const auto feed_forward = [&](Tensor x) {
    return contract_(ops::dropout(ops::gelu(expand_(x)), dropout.activation));
  };
  const auto add = [&](Tensor x, const auto& branch, const nn::LayerNorm& norm) {
    const Tensor sum =
        ops::residual(x, ops::dropout(branch(norm_first_ ? norm(x) : x), dropout.encoder));
    return norm_first_ ? sum : norm(sum);
  };
  const Tensor output = add(add(input, attend, attention_norm_), feed_forward, feed_forward_norm_);
  return ops::layer_drop(input, output, dropout.layer);
}

Transformer::Transformer(const nn::Module& module, const nn::EncoderSizes& sizes,
                         const Config& config)
    : module_(module),
      position_convolution_(
          position_convolution(module / "pos_conv_embed.conv", sizes.width, config)) {
  const bool norm_first = config.norm_first;
  if (!norm_first) first_norm_.emplace(module / "layer_norm", sizes.width);
  for (int layer = 0; layer < sizes.blocks; ++layer) {
    layers_.emplace_back(module / "layers" / layer, sizes, norm_first);
  }
  if (norm_first) last_norm_.emplace(module / "layer_norm", sizes.width);
}

Tensor Transformer::positions(Tensor x) const {
  const Scope scope(*x.graph, (module_ / "pos_conv_embed").name());
  return ops::gelu(ops::dense_conv1d(x, position_convolution_));
}

Tensor Transformer::operator()(Tensor x, const nn::Mode& mode) const {
  const Scope scope(*x.graph, module_.name());
  x = ops::residual(x, positions(x));
  if (first_norm_) x = (*first_norm_)(x);
  x = ops::dropout(x, mode.dropout.encoder);
  for (const TransformerLayer& layer : layers_) x = layer(x, mode);
  return last_norm_ ? (*last_norm_)(x) : x;
}

}  // namespace headroom::wav2vec2
