#include "nn/augment_config.h"

namespace headroom::nn {

void AugmentConfig::declare(Schema& schema) {
  schema.add("augment.frequency_masks", frequency_masks, {0, 100}, "SpecAugment's bands");
  schema.add("augment.frequency_width", frequency_width, {0, 1000}, "A band has fewer mel bins");
  schema.add("augment.time_masks", time_masks, {0, 100}, "SpecAugment's spans");
  schema.add("augment.time_share", time_share, {0, 1}, "A span has less of its utterance");
  schema.add("augment.time_total_share", time_total_share, {0, 1},
             "If not 0, Lhotse's spans replace those: as few as could cover this share together");
  schema.add("augment.time_frames", time_frames, {1, 1e6},
             "Each of Lhotse's spans has fewer frames");
  schema.add("augment.time_warp", time_warp, {0, 1e6}, "The most frames that warping moves one by");
  schema.add("augment.rect_masks", rect_masks, {0, 100}, "Rectangles that are cut out, as in NeMo");
  schema.add("augment.rect_freq", rect_freq, {0, 1000}, "The most mel bins of a rectangle");
  schema.add("augment.rect_time", rect_time, {0, 1e6}, "The most frames of a rectangle");
  schema.add("augment.mask_prob", mask_prob, {0, 1},
             "Share of utterances that are warped and masked");
  schema.add("augment.fill_with_mean", fill_with_mean,
             "Masks get the utterance's mean and not 0; auto does so with features.normalize=none");
}

// Normalised features have a mean of 0, so masks can be filled with 0. In raw log-mels, 0 would be
// a loud noise, so by default they are filled with the mean.
kernels::SpecAugmentMasks AugmentConfig::masks(bool features_are_normalized) const {
  const bool fills_with_mean =
      fill_with_mean == Switch::kAuto ? !features_are_normalized : fill_with_mean == Switch::kOn;
  return {.frequency_masks = frequency_masks,
          .frequency_width = frequency_width,
          .time_masks = time_masks,
          .time_share = static_cast<float>(time_share),
          .fills_with_mean = fills_with_mean,
          .time_total_share = static_cast<float>(time_total_share),
          .time_frames = time_frames,
          .time_warp = time_warp,
          .rect_masks = rect_masks,
          .rect_freq = rect_freq,
          .rect_time = rect_time,
          .probability = static_cast<float>(mask_prob)};
}

}  // namespace headroom::nn
