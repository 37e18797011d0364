#include "families/zipformer/chunks.h"

#include <map>
#include <numeric>

#include "base/error.h"

namespace headroom::zipformer {

void ChunkConfig::declare(Schema& schema) {
  schema.add("model.zipformer.chunk_sizes", sizes, {-1, 1e5},
             "With causal, each step draws one of these, in pairs of feature frames; -1 is the "
             "whole utterance. The first decodes");
  schema.add("model.zipformer.left_contexts", left_contexts, {-1, 1e6},
             "And one of these, rounded down to at least one whole chunk; -1 is no limit");
}

void ChunkConfig::validate(const Config& config) const {
  constexpr size_t kMostEntries = 16;
  for (const auto& [name, list] :
       {std::pair{"chunk_sizes", &sizes}, {"left_contexts", &left_contexts}}) {
    if (list->empty() || list->size() > kMostEntries)
      refuse("model.zipformer.{} has {} entries. Give from 1 to {}.", name, list->size(),
             kMostEntries);
  }
  const int multiple = chunk_multiple(config);
  for (const int size : sizes) {
    if (size == -1 || (size > 0 && size % multiple == 0)) continue;
    refuse(
        "model.zipformer.chunk_sizes has {}, which is not whole frames in every stack. Give "
        "multiples of {}, or -1.",
        size, multiple);
  }
}

std::vector<nn::Chunking> ChunkConfig::all() const {
  std::vector<nn::Chunking> pairs;
  for (const int size : sizes) {
    for (const int left : left_contexts)
      pairs.push_back({size, size < 0 || left < 0 ? -1 : std::max(left / size, 1) * size});
  }
  return pairs;
}

// Equal masks are merged, because the planner measures attention's memory for each.
graph::MaskChoice ChunkConfig::masks() const {
  std::map<std::pair<int, int>, double> counts;
  for (const nn::Chunking& each : all()) ++counts[{each.frames, each.left}];
  graph::MaskChoice choice({}, {});
  for (const auto& [pair, count] : counts) {
    choice.masks.push_back(nn::Chunking{pair.first, pair.second}.mask());
    choice.weights.push_back(count);
  }
  return choice;
}

int chunk_multiple(const Config& config) {
  return std::accumulate(config.factors.begin(), config.factors.end(), 2, std::lcm<int, int>);
}

}  // namespace headroom::zipformer
