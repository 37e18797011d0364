#pragma once

#include "infer/jobs/manifest_lines.h"

namespace headroom::infer {

struct PieceLimits {
  double most_seconds;
  // A pause this long always ends a piece. Sentences end and speakers change in such pauses.
  double pause_seconds = 1;
};

// Cuts a passage at the longest pauses that keep it within the limits. A piece takes a little of
// the pause on each side, and no word is divided.
std::vector<Passage> cut_into_pieces(const Passage& whole, const PieceLimits& limits);

// The mean of the words' confidences, or 0 if there are none.
double mean_confidence(std::span<const Word> words);

}  // namespace headroom::infer
