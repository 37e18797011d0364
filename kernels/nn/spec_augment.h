#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

// SpecAugment (Park et al., 2019), as NeMo or Lhotse draws it. With none of it, it only converts.
struct SpecAugmentMasks {
  int frequency_masks = 0;
  int frequency_width = 0;  // A band has floor(r * this) bins, for r uniform in [0, 1).
  int time_masks = 0;
  float time_share = 0;          // A span has floor(r * this * the utterance's frames) frames.
  bool fills_with_mean = false;  // The utterance's, as icefall does; otherwise with zeros.
  // If positive, Lhotse's rule replaces time_share: an utterance has as few spans, each of under
  // time_frames, as could cover this share of it, and at most time_masks.
  float time_total_share = 0;
  int time_frames = 0;
  int time_warp = 0;  // One frame moves by up to so many, and the others stretch to follow it.
  int rect_masks = 0, rect_freq = 0, rect_time = 0;  // NeMo's cut-outs, and their largest sides.
  float probability = 1;                             // That an utterance gets any of this.
};

struct SpecAugment {
  Ragged frames;
  int bins;
  int views;  // So many neighbours are one utterance, whose views share their warp.
  SpecAugmentMasks masks;
  const RandomKey* utterance_keys;
  uint64_t site;
  const float* features;
  Pointer masked;
  float* means;  // [utterances, bins], scratch for fills_with_mean
};

}  // namespace headroom::kernels
