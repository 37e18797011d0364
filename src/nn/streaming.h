#pragma once

#include <optional>
#include <vector>

#include "graph/ir/axis.h"
#include "kernels/attention/mask.h"

namespace headroom::nn {

// How an encoder's blocks see time, in their own frames. A frame sees its whole chunk, and `left`
// frames before that, which are whole chunks. Either is -1 for no limit.
struct Chunking {
  int frames = -1, left = -1;

  bool is_limited() const { return frames > 0 && left >= 0; }
  kernels::AttentionMask mask() const {
    return frames > 0 ? kernels::AttentionMask{left, frames - 1, true}
                      : kernels::AttentionMask{left};
  }
};

// What it takes to run a causal encoder chunk by chunk. The convolutions before its blocks keep
// nothing: they run on a window of features that reaches beyond the chunk on both sides.
struct Streaming {
  // From the frames of features to those of the blocks. Its divisor is the stride between the two.
  graph::AffineLength block_frames;
  int margin;     // The blocks' frames that the window has before the chunk.
  int lookahead;  // The features that it has after the chunk's own; negative if it needs not all.
  int multiple;   // A chunk must be a multiple of so many frames.
  std::vector<Chunking> trained;  // The first is the one for decoding, unless another is asked for.

  int stride() const { return static_cast<int>(block_frames.divisor); }
};

// A user's wish, in milliseconds. 0 is the model's own, and a chunk of -1 is the whole utterance.
struct ChunkRequest {
  int chunk_ms = 0, left_ms = 0;
  const char *chunk_name, *left_name;  // How the user gives them, for messages.
};

// The model's own chunking is here the first one that has limits. Refuses what the model cannot do.
Chunking chunking_for(const Streaming& streaming, double feature_ms, const ChunkRequest& request);

}  // namespace headroom::nn
