#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/random.h"

namespace headroom::data {

// An utterance as a model takes it.
struct Utterance {
  std::string id;
  std::string text;
  std::vector<int32_t> tokens;
  std::vector<float> features;  // [frames, mel_bins]
  int frames = 0;               // At least 1.
  double seconds = 0;
  RandomKey key;  // The random key for dropout and masking, new for each draw of the utterance.

  // These two are set instead of `features` when the device computes the features.
  std::vector<float> samples;
  RandomKey dither;

  std::string language;  // As its source spelt it; empty if that gave none.
};

}  // namespace headroom::data
