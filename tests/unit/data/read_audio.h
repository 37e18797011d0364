#pragma once

#include "data/audio/audio.h"

namespace headroom::data {

// A whole file, mono, at `sample_rate`.
inline std::vector<float> read_audio(const fs::path& path, int sample_rate) {
  Audio audio = AudioReader().read({.path = path});
  return resample(std::move(audio.samples), audio.sample_rate, sample_rate);
}

}  // namespace headroom::data
