#pragma once

#include <optional>

#include "nn/layers.h"
#include "ops/conv/dense_conv1d.h"

namespace headroom::nn {

class TransformerLayer {
 public:
  TransformerLayer(const Module& module, const EncoderConfig& config, bool norm_first);
  Tensor operator()(Tensor input, const Mode& mode) const;

 private:
  std::string name_;
  int heads_;
  bool norm_first_;
  Linear qkv_, out_;
  LayerNorm attention_norm_;
  Linear expand_, contract_;
  LayerNorm feed_forward_norm_;
};

// wav2vec 2.0's context network: a Transformer that learns positions from a wide convolution.
class Transformer {
 public:
  Transformer(const Module& module, const ModelConfig& config);
  Tensor operator()(Tensor x, const Mode& mode) const;

 private:
  Tensor positions(Tensor x) const;

  Module module_;
  ops::DenseConv1d position_convolution_;
  std::optional<LayerNorm> first_norm_, last_norm_;  // It has one of them.
  std::vector<TransformerLayer> layers_;
};

}  // namespace headroom::nn
