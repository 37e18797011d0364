#pragma once

#include <algorithm>
#include <cmath>
#include <span>

// Programs that write floats do not always divide integer samples by their full scale.
namespace headroom::data {

inline constexpr float kLoudestOrdinary = 8, kQuietestOfIntegers = 64, kFullScale = 32768;

inline float peak_of(std::span<const float> samples) {
  float peak = 0;
  for (const float sample : samples) peak = std::max(peak, std::abs(sample));
  return peak;
}

inline bool are_whole(std::span<const float> samples) {
  return std::ranges::all_of(samples, [](float sample) { return sample == std::round(sample); });
}

}  // namespace headroom::data
