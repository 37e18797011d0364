#pragma once

#include <optional>
#include <vector>

#include "data/augment/config.h"
#include "data/augment/measures.h"
#include "data/augment/noise.h"
#include "data/sampling/sampler.h"

namespace headroom::data {

// Draws the factor by which augmentation changes the length of an utterance of so many seconds, for
// forecasts that have no corpus.
double draw_growth(const AugmentationConfig& config, double seconds, RandomKey key);

// Applies waveform augmentation: trimming, speed, time stretch, silence, gain, noise and white
// noise, in this order. The random choices for a draw depend only on the seed and the draw's
// position in the stream. Thread-safe.
class Augmenter {
 public:
  // Both corpora must hold waveforms, and outlive the augmenter. `noise` may be null if no noise is
  // added. `measures` has one item per utterance, and may be empty unless `config.can_shorten()`.
  Augmenter(AugmentationConfig config, const Corpus& corpus, const Corpus* noise,
            std::vector<Measure> measures, uint64_t seed);

  const AugmentationConfig& config() const { return config_; }
  int64_t longest_noise() const { return longest_noise_; }  // In samples.
  int trimmed_frames(int64_t index) const;

  // Sets each draw's frames and seconds to what they will be after augmentation, without reading
  // any audio.
  void foretell(std::vector<Draw>& draws) const;
  // `samples` is the utterance's waveform.
  void apply(const Draw& draw, std::vector<float>& samples) const;

 private:
  // The parameters of the augmentations that change a draw's length.
  struct Timing {
    int64_t trimmed;
    int resampled_rate;
    double stretch;
    int64_t samples;  // The final length.
    int64_t leading_zeros = 0;
  };
  Measure measure_of(int64_t index) const;
  Timing timing_of(const Draw& draw) const;

  AugmentationConfig config_;
  const Corpus& corpus_;
  std::optional<NoiseBank> noise_;
  int64_t longest_noise_ = 0;
  std::vector<Measure> measures_;
  RandomKey key_;
};

}  // namespace headroom::data
