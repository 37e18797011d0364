#pragma once

#include "families/zipformer/parts.h"
#include "ops/attention/attention.h"

namespace headroom::nn::zipformer {

using Stack = ZipformerConfig::Stack;

struct AttentionWeights {
  int heads, key_width;
  Linear in, position;

  AttentionWeights(const Module& module, const ZipformerConfig& config, const Stack& stack);
  ops::SharedAttention operator()(Tensor x, Tensor positions, const Pace& pace) const;
};

struct SelfAttention {
  Linear in, out;

  SelfAttention(const Module& module, const Stack& stack, int value_width);
  Tensor operator()(Tensor x, const ops::SharedAttention& weights, const Pace& pace,
                    const ops::SharedAttention::Noise& noise) const;
};

// The first head's weights, between two gates.
struct NonlinearAttention {
  Linear in, out;

  NonlinearAttention(const Module& module, int width);
  Tensor operator()(Tensor x, const ops::SharedAttention& weights, const Pace& pace) const;
};

struct FeedForward {
  Linear in, out;

  FeedForward(const Module& module, int width, int hidden);
  Tensor operator()(Tensor x, const Pace& pace) const;
};

struct Convolution {
  Linear in;
  Affine depthwise;
  Linear out;

  Convolution(const Module& module, const Stack& stack);
  Tensor operator()(Tensor x, const Pace& pace) const;
};

// A Zipformer block (Yao et al., 2024, figure 2): two Conformer blocks' worth of parts on one set
// of attention weights.
class Layer {
 public:
  Layer(const Module& module, const ZipformerConfig& config, const Stack& stack);

  // With the rate at which an utterance skips the whole layer.
  Tensor operator()(Tensor input, Tensor positions, const Pace& pace,
                    const ops::Ramp& skip_rate) const;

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

}  // namespace headroom::nn::zipformer
