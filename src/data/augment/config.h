#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "formats/schema.h"

namespace headroom::data {

// An augmentation that happens to a share of the visits, by an amount drawn between two ends.
struct Chance {
  double prob = 0;
  double min = 0, max = 0;
};

struct RateChance : Chance {
  int num_rates = 5;  // Evenly spaced, with both ends. If not positive, any rate between them.
};

struct TrimConfig {
  double top_db = 60;
  int frame_length = 2048;
  int hop_length = 512;
};

// What training does to waveforms. Keys `augment.*`, with NeMo's names, defaults and meaning.
struct AugmentationConfig {
  bool trim_silence = false;
  TrimConfig trim;
  RateChance speed{{0, 0.9, 1.1}};    // Multiplies the length.
  RateChance stretch{{0, 0.9, 1.1}};  // Divides it.
  int stretch_fft_size = 512;
  Chance gain{0, -10, 10};
  Chance noise{0, 10, 50};
  std::vector<fs::path> noise_data;
  double noise_max_gain_db = 300;
  Chance white_noise{0, -90, -46};

  void declare(Schema& schema);
  // Refuses values that do not go together, and a section of `given` that lacks its `prob`.
  void validate(const Settings& given) const;

  bool enabled() const;
  bool can_shorten() const;
  // The most by which it multiplies a length; at least 1.
  double growth() const;

  // Whether this text starts with one of the keys that decide what is done to an utterance.
  static bool decides(std::string_view key);
};

}  // namespace headroom::data
