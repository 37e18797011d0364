#include "nn/micro_batch.h"

#include <algorithm>

namespace headroom::nn {

graph::BatchShape shape_of(std::span<const UtteranceSize> utterances,
                           std::vector<int> group_sizes) {
  graph::BatchShape shape{std::move(group_sizes), {{}, {}}};
  for (const UtteranceSize& utterance : utterances) {
    shape.lengths[0].push_back(utterance.frames);
    shape.lengths[1].push_back(utterance.tokens + 1);
  }
  return shape;
}

graph::BatchShape MicroBatch::shape() const {
  std::vector<UtteranceSize> sizes(utterances.size());
  std::transform(utterances.begin(), utterances.end(), sizes.begin(), [](const auto* utterance) {
    return UtteranceSize{utterance->frames, static_cast<int>(utterance->tokens.size())};
  });
  return shape_of(sizes, group_sizes);
}

}  // namespace headroom::nn
