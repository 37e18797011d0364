#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

// SpecAugment (Park et al., 2019), as NeMo or Lhotse draws it. With the default values, the kernel
// only converts the features to the launch's type.
struct SpecAugmentMasks {
  int frequency_masks = 0;
  int frequency_width = 0;  // A band has floor(r * this) bins, for r uniform in [0, 1).
  int time_masks = 0;
  float time_share = 0;  // A span has floor(r * this * the utterance's frames) frames.
  // Fill with the utterance's mean, as icefall does, and not with zeros.
  bool fills_with_mean = false;
  // If positive, Lhotse's rule replaces time_share. An utterance then gets the fewest spans that
  // could cover this share of it, each shorter than time_frames, but at most time_masks spans.
  float time_total_share = 0;
  int time_frames = 0;
  // One frame moves by up to this many frames, and the others stretch to follow it.
  int time_warp = 0;
  int rect_masks = 0, rect_freq = 0, rect_time = 0;  // NeMo's cut-outs, and their largest sides.
  float probability = 1;  // The probability that an utterance is augmented at all.
};

struct SpecAugment {
  Ragged frames;
  int bins;
  // This many consecutive utterances are views of the same audio, and share one time warp.
  int views;
  SpecAugmentMasks masks;
  const RandomKey* utterance_keys;
  uint64_t site;
  const float* features;
  Pointer masked;
  float* means;  // [utterances, bins], scratch for fills_with_mean

  Traffic traffic() const {
    return {area(frames.rows, bins), area(frames.rows, bins) * (masks.fills_with_mean ? 2 : 1)};
  }
};

}  // namespace headroom::kernels
