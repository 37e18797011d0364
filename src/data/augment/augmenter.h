#pragma once

#include <optional>
#include <vector>

#include "data/augment/config.h"
#include "data/augment/measures.h"
#include "data/augment/noise.h"
#include "data/sampling/sampler.h"

namespace headroom::data {

// Decides what happens to each visit of an utterance, from the seed and the visit's position alone,
// and does it: trimming, speed, time stretch, gain, noise and white noise, in this order.
// Thread-safe.
class Augmenter {
 public:
  // The corpora hold waveforms, and must outlive it. `noise` may be null if none is added, and
  // `measures`, one for each utterance, may be empty unless `config.can_shorten()`.
  Augmenter(AugmentationConfig config, const Corpus& corpus, const Corpus* noise,
            std::vector<Measure> measures, uint64_t seed);

  const AugmentationConfig& config() const { return config_; }
  int64_t longest_noise() const { return longest_noise_; }  // In samples.
  int trimmed_frames(int64_t index) const;

  // Gives the draws the frames and seconds that they will have. It reads nothing.
  void foretell(std::vector<Draw>& draws) const;
  // `samples` is the utterance's waveform.
  void apply(const Draw& draw, std::vector<float>& samples) const;

 private:
  // The steps that change a visit's length.
  struct Timing {
    int64_t trimmed;
    int resampled_rate;
    double stretch;
    int64_t samples;  // In the end.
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
