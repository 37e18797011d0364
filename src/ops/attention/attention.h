#pragma once

#include "ops/attention/heads.h"

namespace headroom::ops {

using graph::Parameter;
using graph::Tensor;

// Relative positions add a second term to each score, as in Transformer-XL (Dai et al., 2019):
//   (q_i + content_bias) k_j + (r_i + position_bias) p_(i-j)
struct Positions {
  Tensor table;   // p: a projection of one of the tables in positions.h. Absent for no positions.
  Heads queries;  // r. If they are absent, the attention's own queries serve.
  Parameter content_bias, position_bias;  // [heads, head width]; optional.
};

struct AttentionOptions {
  double dropout = 0;         // The dropout rate of the attention weights.
  bool scales_scores = true;  // Divide the scores by the square root of the head width.
  // On a step with this chance, all keys get the same weight.
  Ramp uniform_chance;
  // On a step with this chance, the loss gains `penalty` times each score's excess over the limit.
  Ramp penalty_chance;
  double score_limit = 0, penalty = 0;
};

// softmax(scores) v for each head, where score(i, j) is q_i k_j. The result is on the queries'
// axis, with its heads side by side. The keys and values share an axis. If it is not the queries',
// as in cross-attention, there can be no mask. With positions, the queries then belong to the last
// keys, and every utterance must have equally many keys before those.
//
// It keeps no scores for the backward pass, and works on blocks of queries, so its memory is linear
// in the length. With a mask that is limited on both sides, so is its work.
Tensor attention(const Heads& q, const Heads& k, const Heads& v, const graph::MaskChoice& mask = {},
                 const Positions& positions = {}, const AttentionOptions& options = {});

// The heads that an attention node has under the name q, k, v or r.
Heads heads_of(const graph::Node& attention, const std::string& name);

// Whether an attention node's queries, keys and values are the three thirds of one tensor, in
// order.
bool reads_one_projection(const graph::Node& attention);

}  // namespace headroom::ops
