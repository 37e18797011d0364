#pragma once

#include "nn/horizon.h"

namespace headroom::zipformer {

using graph::Tensor;

// One set of attention weights that serves several tensors of values, with the scores
//   score(i, j) = q_i k_j + r_i p_(i-j)
// Each use computes the weights again, so that they are never whole in memory.
class SharedAttention {
 public:
  // Each frame of `projections` has all heads' q, then their k, then their r. `positions` is p: a
  // projection of ops::compact_positions, as wide as r.
  SharedAttention(Tensor projections, Tensor positions, int heads, const nn::Horizon& horizon)
      : horizon_(horizon),
        positions_(positions),
        q_{projections, heads, (projections.width() - positions.width()) / 2 / heads},
        k_(horizon.visible(q_.next())),
        r_{projections, heads, positions.width() / heads, 2 * q_.columns()} {}

  int heads() const { return q_.count; }

  // Only the first `used_heads` heads take part, each on an equal share of the values' channels.
  Tensor operator()(Tensor values, int used_heads, ops::AttentionOptions options = {}) const {
    const auto used = [&](ops::Heads all) {
      all.count = used_heads;
      return all;
    };
    options.scales_scores = false;  // The projection's initial weights include that scale instead.
    return ops::attention(used(q_), used(k_), horizon_.visible(ops::as_heads(values, used_heads)),
                          horizon_.attention_mask(), {positions_, used(r_)}, options);
  }

 private:
  nn::Horizon horizon_;
  Tensor positions_;
  ops::Heads q_, k_, r_;
};

}  // namespace headroom::zipformer
