#pragma once

#include <cmath>

#include "data/store/utterance.h"
#include "interop/tensor_view.h"

namespace headroom::test {

// Initial values with noise on all of them, since many start as zeros or equal, which would hide a
// mistake. The noise keeps a layer's output about as large as its input.
inline interop::TensorView shaken_weights(const graph::ParameterSet& parameters,
                                          uint64_t seed = 1) {
  interop::TensorView weights("shaken weights");
  for (const auto* list : {&parameters.parameters(), &parameters.statistics()}) {
    for (const graph::NamedTensor& tensor : *list) {
      const auto fan_in =
          static_cast<float>(tensor.size) / static_cast<float>(tensor.shape.front());
      graph::NamedTensor noise = tensor;
      noise.initializer =
          graph::Initializer::normal(tensor.shape.size() == 1 ? 0.1F : 0.7F / std::sqrt(fan_in));
      std::vector<float> values = tensor.initial_values(seed, 0, tensor.size);
      std::ranges::transform(values, noise.initial_values(seed + 1, 0, tensor.size), values.begin(),
                             std::plus());
      weights.add(tensor.name, tensor.shape, std::move(values));
    }
  }
  return weights;
}

inline data::Utterance random_utterance(int frames, int bins, uint64_t seed) {
  data::Utterance utterance{.id = std::to_string(seed), .frames = frames};
  for (int i = 0; i < frames * bins; ++i)
    utterance.features.push_back(RandomKey{}.derive(seed).normal(i));
  return utterance;
}

}  // namespace headroom::test
