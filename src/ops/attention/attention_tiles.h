#pragma once

#include <vector>

#include "graph/ir/sizes.h"
#include "kernels/attention/mask.h"

namespace headroom::ops {

struct HeadSizes {
  int count;
  int key_width, value_width, position_width;
};

// Utterances that follow each other in the keys' Sizes::longest_first. The run is padded to its
// first utterance, and computed together.
struct AttentionRun {
  int first, utterances;
  int length;         // Of the keys.
  int queries, keys;  // So many are taken at a time.
  int global_frames;
  bool has_positions;
  int query_length = length;  // Of the run's longest sequence of queries.

  // The step in which its global frames, as queries, see all frames.
  AttentionRun global_step() const { return {first, utterances, length, global_frames, length}; }
};

// The matrices of a run, each [heads * utterances] of them. Those of the backward pass are null
// in the forward one, and so are those of positions or global frames that it does not have.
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
