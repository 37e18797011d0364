#pragma once

#include <string>
#include <vector>

#include "graph/runtime/layout.h"

namespace headroom::plan {

// What a micro-batch's arena holds, op by op.
struct Profile {
  struct Moment {
    std::string op;
    int64_t activations, gradients, workspace;

    int64_t bytes() const { return activations + gradients + workspace; }
  };
  // The buffers that one kind of op has made.
  struct Holding {
    std::string kind;
    int buffers;
    int64_t bytes;
  };

  explicit Profile(const graph::Layout& layout);

  std::vector<Moment> moments;
  int backward_start, peak = 0;  // Indices into `moments`.
  std::vector<Holding> at_peak;  // The largest first.
  int64_t arena_bytes;           // Includes the gaps between buffers.
  int utterances, recomputed_blocks;
};

}  // namespace headroom::plan
