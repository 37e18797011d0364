#pragma once

#include <string>

#include "nn/layers.h"
#include "ops/attention/attention.h"

// The branches that the blocks of the encoder and of the decoder have in common.
namespace headroom::whisper {

using graph::Parameter;
using graph::Tensor;

struct KeysAndValues {
  Tensor keys, values;
};

struct Attention {
  Attention(const nn::Module& block, const std::string& name, int width, int head_count);

  KeysAndValues project(Tensor source) const { return {k(source), v(source)}; }
  // These return x plus the branch.
  Tensor add_over_itself(Tensor x, kernels::AttentionMask mask, const nn::Mode& mode) const;
  Tensor add_over(Tensor x, const KeysAndValues& source, const nn::Mode& mode) const;

  int heads;
  nn::LayerNorm norm;
  nn::Linear q, k, v, out;

 private:
  Tensor branch(Tensor queries, const KeysAndValues& source, kernels::AttentionMask mask,
                const nn::Mode& mode) const;
};

struct FeedForward {
  FeedForward(const nn::Module& block, int width, int hidden);

  Tensor add_to(Tensor x, const nn::Mode& mode) const;

  nn::LayerNorm norm;
  nn::Linear expand, contract;
};

}  // namespace headroom::whisper
