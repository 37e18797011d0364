#pragma once

#include <span>
#include <vector>

#include "data/store/utterance.h"
#include "graph/ir/sizes.h"

namespace headroom::nn {

// All that an utterance's memory depends on.
struct UtteranceSize {
  int frames, tokens;
};

// Whole groups of utterances that are computed together.
struct MicroBatch {
  std::vector<const data::Utterance*> utterances;
  std::vector<int> group_sizes;

  graph::BatchShape shape() const;
};

graph::BatchShape shape_of(std::span<const UtteranceSize> utterances, std::vector<int> group_sizes);

}  // namespace headroom::nn
