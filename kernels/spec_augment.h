#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

// Bands and spans, as NeMo draws them (Park et al., 2019). With none, it only converts.
struct SpecAugmentMasks {
  int frequency_masks = 0;
  int frequency_width = 0;  // A band has floor(r * this) bins, for r uniform in [0, 1).
  int time_masks = 0;
  float time_share = 0;          // A span has floor(r * this * the utterance's frames) frames.
  bool fills_with_mean = false;  // The utterance's, as icefall does; otherwise with zeros.
};

struct SpecAugment {
  Ragged frames;
  int bins;
  SpecAugmentMasks masks;
  const RandomKey* utterance_keys;
  uint64_t site;
  const float* features;
  Pointer masked;
  float* means;  // [utterances, bins], scratch for fills_with_mean
};

}  // namespace headroom::kernels
