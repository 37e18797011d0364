#pragma once

#include <optional>

#include "families/wav2vec2/config.h"
#include "nn/layers.h"
#include "ops/conv/dense_conv1d.h"

namespace headroom::wav2vec2 {

class TransformerLayer {
 public:
  TransformerLayer(const nn::Module& module, const nn::EncoderSizes& config, bool norm_first);
  Tensor operator()(Tensor input, const nn::Mode& mode) const;

 private:
  std::string name_;
  int heads_;
  bool norm_first_;
  nn::Linear qkv_, out_;
  nn::LayerNorm attention_norm_;
  nn::Linear expand_, contract_;
  nn::LayerNorm feed_forward_norm_;
};

// wav2vec 2.0's context network: a Transformer that learns positions from a wide convolution.
class Transformer {
 public:
  Transformer(const nn::Module& module, const nn::EncoderSizes& sizes, const Config& config);
  Tensor operator()(Tensor x, const nn::Mode& mode) const;

 private:
  Tensor positions(Tensor x) const;

  nn::Module module_;
  ops::DenseConv1d position_convolution_;
  std::optional<nn::LayerNorm> first_norm_, last_norm_;  // It has one or the other.
  std::vector<TransformerLayer> layers_;
};

}  // namespace headroom::wav2vec2
