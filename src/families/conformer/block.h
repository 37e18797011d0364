#pragma once

#include <optional>

#include "kernels/attention/mask.h"
#include "nn/layers.h"

namespace headroom::nn {

// Each branch of a block begins with a norm of its own.

class FeedForward {
 public:
  FeedForward(const Module& block, const std::string& name, const EncoderConfig& config);
  ops::Biased operator()(Tensor x, const Mode& mode) const;

 private:
  Module module_;
  LayerNorm norm_;
  Linear expand_, contract_;
  kernels::Activation activation_;
};

class SelfAttention {
 public:
  SelfAttention(const Module& block, const EncoderConfig& config);
  ops::Biased operator()(Tensor x, Tensor positions, const Mode& mode) const;

 private:
  Module module_;
  LayerNorm norm_;
  Linear qkv_, position_;
  Parameter content_bias_, position_bias_;
  Linear out_;
  kernels::AttentionMask context_;
};

class ConvolutionModule {
 public:
  ConvolutionModule(const Module& block, const EncoderConfig& config);
  ops::Biased operator()(Tensor x, const Mode& mode) const;

 private:
  Module module_;
  LayerNorm norm_;
  Linear expand_;
  Affine depthwise_;
  LayerNorm inner_norm_;
  Linear contract_;
  std::optional<ops::BatchNormState> batch_norm_;  // With the inner norm's parameters, instead.
  kernels::Activation activation_;
};

// Gulati et al., 2020, equation 1.
class ConformerBlock {
 public:
  ConformerBlock(const Module& module, const EncoderConfig& config);
  Tensor operator()(Tensor input, Tensor positions, const Mode& mode) const;

 private:
  std::string name_;
  FeedForward first_feed_forward_;
  SelfAttention attention_;
  ConvolutionModule convolution_;
  FeedForward second_feed_forward_;
  LayerNorm norm_;
};

}  // namespace headroom::nn
