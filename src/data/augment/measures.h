#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "data/augment/config.h"
#include "data/store/corpus.h"

namespace headroom::data {

// What must be known of an utterance to tell its length after augmentation without reading it.
// Packed, since a rank holds one for every utterance.
struct [[gnu::packed]] Measure {
  static constexpr int kTooMany = UINT16_MAX;  // Such an utterance is never shortened.

  uint32_t samples = 0;       // After trimming, at the front end's rate.
  uint16_t least_frames = 0;  // With fewer, its transcript has no alignment.

  // No augmentation may leave fewer. At most `samples`.
  int64_t least_samples(const FrontEndConfig& front_end) const;
};

// Of features, for a transcript. Thread-safe.
using LeastFrames = std::function<int64_t(std::string_view text)>;

// Measures the utterances from `first` on. Only trimming makes it read their audio. One that
// trimming would leave too short for its transcript stays whole.
void measure(const AugmentationConfig& config, const Corpus& corpus,
             const LeastFrames& least_frames, int64_t first, std::span<Measure> into, int threads);

}  // namespace headroom::data
