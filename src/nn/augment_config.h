#pragma once

#include "formats/schema.h"
#include "kernels/masks/spec_augment.h"

namespace headroom::nn {

// The keys `augment.*` that mask features: SpecAugment.
struct AugmentConfig {
  int frequency_masks = 2;
  int frequency_width = 27;
  int time_masks = 10;
  double time_share = 0.05;
  double time_total_share = 0;
  int time_frames = 100;
  int time_warp = 0;
  int rect_masks = 0, rect_freq = 20, rect_time = 5;
  double mask_prob = 1;
  Switch fill_with_mean = Switch::kAuto;

  void declare(Schema& schema);
  kernels::SpecAugmentMasks masks(bool features_are_normalized) const;
};

}  // namespace headroom::nn
