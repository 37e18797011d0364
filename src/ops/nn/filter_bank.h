#pragma once

#include <vector>

#include "graph/ir/graph.h"
#include "kernels/nn/filter_bank.h"

namespace headroom::ops {

using graph::Tensor;

struct FilterBank {
  enum class Normalization { kPerFeature, kAllFeatures, kNone };

  kernels::Framing framing;
  int fft_size;  // Even.
  float dither;
  std::vector<float> window;
  std::vector<int32_t> first_bins, starts;  // As in kernels::MelFilters.
  std::vector<float> weights;
  float energy_guard, least_energy;
  Normalization normalization;
  double deviation_guard;
};

inline constexpr int kClipWidth = sizeof(kernels::Clip) / sizeof(int32_t);

// Features [frames, filters], as floats.
//   samples  floats; an utterance's part may be longer than its samples
//   clips    integers [utterances, kClipWidth]: a kernels::Clip for each
Tensor filter_bank(Tensor samples, Tensor clips, graph::Axis frames, const FilterBank& bank);

}  // namespace headroom::ops
