#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace headroom::data {

inline int64_t stretched_length(int64_t samples, double rate) {
  return std::llrint(static_cast<double>(samples) / rate);
}

// Returns the audio `rate` times as fast at the same pitch, in exactly stretched_length() samples.
// It uses a phase vocoder with Hann windows that overlap by half. A window has `fft_size` samples,
// which must be even, or twice as many for a rate below 1.
std::vector<float> time_stretch(std::span<const float> samples, double rate, int fft_size);

}  // namespace headroom::data
