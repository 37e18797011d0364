#pragma once

#include "graph/ir/graph.h"
#include "graph/ir/ramp.h"
#include "kernels/attention/mask.h"

namespace headroom::ops {

using graph::Parameter;
using graph::Tensor;

// Self-attention with Transformer-XL's relative positions (Dai et al., 2019):
//   score(i, j) = ((q_i + content_bias) k_j + (q_i + position_bias) p_(i-j)) / sqrt(head width)
//   qkv        [frames, 3 * width]: queries, keys and values, each with its heads side by side
//   positions  a projection of relative_positions
//   biases     [heads, head width]
// It keeps no scores for the backward pass, and works in blocks of queries, so its memory is linear
// in length. With a context that is limited on both sides, so is its work.
Tensor relative_attention(Tensor qkv, Tensor positions, Parameter content_bias,
                          Parameter position_bias, double dropout,
                          const kernels::AttentionMask& context = {});

// The same with neither positions nor biases: score(i, j) = q_i k_j / sqrt(head width).
Tensor attention(Tensor qkv, int heads, double dropout, const kernels::AttentionMask& context = {});

// Zipformer's attention weights, which serve several tensors of values:
//   score(i, j) = q_i k_j + r_i p_(i-j)
// Each use computes them again, so that they are never whole in memory.
struct SharedAttention {
  Tensor projections;  // [frames, ...]: all heads' q, then their k, then their r
  Tensor positions;    // p: a projection of compact_positions, as wide as r
  int heads;

  // What training does on some steps.
  struct Noise {
    Ramp uniform_chance;  // All keys get the same weight.
    Ramp penalty_chance;  // The loss gains `penalty` times what a score lies beyond the limit.
    double score_limit = 0, penalty = 0;
  };
  // The first `used_heads` heads each take an equal part of the values' channels.
  Tensor operator()(Tensor values, int used_heads, const Noise& noise) const;
};

}  // namespace headroom::ops
