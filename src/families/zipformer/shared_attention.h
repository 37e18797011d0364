#pragma once

#include "ops/attention/attention.h"

namespace headroom::zipformer {

using graph::Tensor;

// One set of attention weights that serves several tensors of values, with the scores
//   score(i, j) = q_i k_j + r_i p_(i-j)
// Each use computes the weights again, so that they are never whole in memory.
struct SharedAttention {
  Tensor projections;  // Each frame has all heads' q, then their k, then their r.
  Tensor positions;    // p: a projection of ops::compact_positions, as wide as r.
  int heads;

  // Only the first `used_heads` heads take part, each on an equal share of the values' channels.
  Tensor operator()(Tensor values, int used_heads, ops::AttentionOptions options = {}) const {
    const int key_columns = (projections.width() - positions.width()) / 2;
    const ops::Heads q{projections, used_heads, key_columns / heads};
    const ops::Heads k{projections, used_heads, q.width, key_columns};
    const ops::Heads r{projections, used_heads, positions.width() / heads, 2 * key_columns};
    options.scales_scores = false;  // The projection's initial weights include that scale instead.
    return ops::attention(q, k, ops::as_heads(values, used_heads), {}, {positions, r}, options);
  }
};

}  // namespace headroom::zipformer
