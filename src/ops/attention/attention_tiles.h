#pragma once

#include <vector>

#include "graph/ir/sizes.h"
#include "kernels/attention/mask.h"

namespace headroom::ops {

struct HeadSizes {
  int count;
  int key_width, value_width, position_width;
};

// A batch of utterances that are consecutive in the keys' Sizes::longest_first order. They are
// padded to the length of the first one, and computed together.
struct AttentionRun {
  int first, utterances;
  int length;         // The padded number of keys.
  int queries, keys;  // The numbers of queries and keys in one block.
  int global_frames;
  bool has_positions;
  int query_length = length;  // The length of the run's longest sequence of queries.

  // The step in which its global frames, as queries, see all frames.
  AttentionRun global_step() const { return {first, utterances, length, global_frames, length}; }
};

// The buffers of a run, each a batch of heads * utterances matrices. The gradients are null in the
// forward pass, and so are the buffers for positions or global frames if the run has none.
struct AttentionWorkspace {
  Matrix keys, values, content_queries, position_queries;
  Matrix content_scores, position_scores, weights, result;
  Matrix dresult, dweights, dcontent_scores, dposition_scores;
  Matrix dkeys, dvalues, dcontent_queries, dposition_queries;
  Matrix plain_queries, global_scores, global_weights, dglobal_weights, dglobal_scores;

  AttentionWorkspace(Carver& memory, const AttentionRun& run, HeadSizes heads, DType type,
                     bool backward);
};

std::vector<AttentionRun> attention_runs(const graph::Sizes& sizes, graph::Axis queries,
                                         graph::Axis keys, HeadSizes heads,
                                         const kernels::AttentionMask& mask);

}  // namespace headroom::ops
