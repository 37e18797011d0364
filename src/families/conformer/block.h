#pragma once

#include <optional>

#include "families/conformer/config.h"
#include "nn/horizon.h"
#include "nn/layers.h"

namespace headroom::conformer {

// Each branch of a block begins with a norm of its own.

class FeedForward {
 public:
  FeedForward(const nn::Module& block, const std::string& name, const Architecture& config);
  Tensor operator()(Tensor x, const nn::Mode& mode) const;

 private:
  nn::Module module_;
  nn::LayerNorm norm_;
  nn::Linear expand_, contract_;
  kernels::Activation activation_;
};

class SelfAttention {
 public:
  SelfAttention(const nn::Module& block, const Architecture& config);
  Tensor operator()(Tensor x, Tensor positions, const nn::Horizon& horizon,
                    const nn::Mode& mode) const;

 private:
  nn::Module module_;
  nn::LayerNorm norm_;
  nn::Linear qkv_, position_;
  Parameter content_bias_, position_bias_;
  nn::Linear out_;
  int heads_;
};

class ConvolutionModule {
 public:
  ConvolutionModule(const nn::Module& block, const Architecture& config);
  Tensor operator()(Tensor x, const nn::Horizon& horizon, const nn::Mode& mode) const;

 private:
  nn::Module module_;
  nn::LayerNorm norm_;
  nn::Linear expand_;
  nn::Affine depthwise_;
  nn::LayerNorm inner_norm_;
  nn::Linear contract_;
  // If present, it is used instead of inner_norm_, with the same weights.
  std::optional<ops::BatchNormState> batch_norm_;
  kernels::Activation activation_;
  bool is_causal_;
};

// Gulati et al., 2020, equation 1.
class Block {
 public:
  Block(const nn::Module& module, const Architecture& config);
  Tensor operator()(Tensor input, Tensor positions, const nn::Horizon& horizon,
                    const nn::Mode& mode) const;

 private:
  std::string name_;
  FeedForward first_feed_forward_;
  SelfAttention attention_;
  ConvolutionModule convolution_;
  FeedForward second_feed_forward_;
  nn::LayerNorm norm_;
};

}  // namespace headroom::conformer
