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
  // An utterance whose `least_frames` has this value is never shortened.
  static constexpr int kTooMany = UINT16_MAX;

  uint32_t samples = 0;       // After trimming, at the front end's rate.
  uint16_t least_frames = 0;  // With fewer frames, the transcript cannot be aligned.

  // The fewest samples that augmentation may leave. It is at most `samples`.
  int64_t least_samples(const FrontEndConfig& front_end) const;
};

// Returns the fewest feature frames that a transcript can be aligned to. It must be thread-safe.
using LeastFrames = std::function<int64_t(std::string_view text)>;

// Fills `into` for the utterances from index `first` on. Audio is read only if trimming is enabled.
// An utterance is left untrimmed if trimming would make it too short for its transcript.
void measure(const AugmentationConfig& config, const Corpus& corpus,
             const LeastFrames& least_frames, int64_t first, std::span<Measure> into, int threads);

}  // namespace headroom::data
