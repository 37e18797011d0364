#pragma once

#include "families/zipformer/config.h"
#include "graph/ir/mask_choice.h"
#include "nn/streaming.h"

namespace headroom::zipformer {

// The chunks that a causal Zipformer trains with, in frames of its fastest stacks. Each step draws
// a size and a left context. The defaults are icefall's.
struct ChunkConfig {
  std::vector<int> sizes = {16, 32, 64, -1};
  std::vector<int> left_contexts = {64, 128, 256, -1};

  void declare(Schema& schema);
  void validate(const Config& config) const;

  // Every pair of a size and a left context.
  std::vector<nn::Chunking> all() const;
  graph::MaskChoice masks() const;
};

// A chunk must be whole frames in every stack, and in the encoder's output.
int chunk_multiple(const Config& config);

}  // namespace headroom::zipformer
