#pragma once

#include "families/zipformer/parts.h"
#include "families/zipformer/shared_attention.h"

namespace headroom::zipformer {

using Stack = Config::Stack;

struct AttentionWeights {
  int heads, key_width;
  nn::Linear in, position;

  AttentionWeights(const nn::Module& module, const Config& config, const Stack& stack);
  SharedAttention operator()(Tensor x, Tensor positions, const nn::Horizon& horizon,
                             const Ramps& ramps) const;
};

struct SelfAttention {
  nn::Linear in, out;

  SelfAttention(const nn::Module& module, const Stack& stack, int value_width);
  Tensor operator()(Tensor x, const SharedAttention& weights, const Ramps& ramps,
                    const ops::AttentionOptions& noise) const;
};

// Attention that uses only the first head's weights, with a gate before it and another after it.
struct NonlinearAttention {
  nn::Linear in, out;

  NonlinearAttention(const nn::Module& module, int width);
  Tensor operator()(Tensor x, const SharedAttention& weights, const Ramps& ramps) const;
};

struct FeedForward {
  nn::Linear in, out;

  FeedForward(const nn::Module& module, int width, int hidden);
  Tensor operator()(Tensor x, const Ramps& ramps) const;
};

// In a causal model it is the sum of two: one over the past with half the taps, and one that stays
// within its chunk, and so may look ahead.
struct DepthwiseConvolution {
  std::optional<nn::Affine> causal;
  nn::Affine centred;
  Parameter edges;

  DepthwiseConvolution(const nn::Module& module, const Stack& stack, bool is_causal);
  Tensor operator()(Tensor x, const nn::Horizon& horizon) const;
};

struct Convolution {
  nn::Linear in;
  DepthwiseConvolution depthwise;
  nn::Linear out;

  Convolution(const nn::Module& module, const Stack& stack, bool is_causal);
  Tensor operator()(Tensor x, const nn::Horizon& horizon, const Ramps& ramps) const;
};

// A Zipformer block (Yao et al., 2024, figure 2): two rounds of attention, convolution and
// feed-forward parts, which share one set of attention weights.
class Layer {
 public:
  Layer(const nn::Module& module, const Config& config, const Stack& stack);

  // `skip_rate` is the probability that an utterance skips the whole layer.
  Tensor operator()(Tensor input, Tensor positions, const nn::Horizon& horizon, const Ramps& ramps,
                    const Ramp& skip_rate) const;

 private:
  AttentionWeights weights_;
  FeedForward feed_forward1_;
  NonlinearAttention nonlinear_;
  SelfAttention attention1_;
  Convolution convolution1_;
  FeedForward feed_forward2_;
  Bypass middle_bypass_;
  SelfAttention attention2_;
  Convolution convolution2_;
  FeedForward feed_forward3_;
  BiasNorm norm_;
  Bypass bypass_;
};

}  // namespace headroom::zipformer
