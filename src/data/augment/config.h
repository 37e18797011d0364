#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "formats/schema.h"

namespace headroom::data {

// An augmentation that is applied with probability `prob`, by an amount drawn uniformly between
// `min` and `max`.
struct Chance {
  double prob = 0;
  double min = 0, max = 0;
};

struct RateChance : Chance {
  // The number of evenly spaced rates to choose from, including `min` and `max`. If it is not
  // positive, any rate in that range can be drawn.
  int num_rates = 5;
};

// Zeros before and after an utterance, each for a time that is drawn uniformly.
struct SilenceConfig {
  struct Seconds {
    double min = 0, max = 0;
  };
  double prob = 0;
  Seconds start, end;

  double most_seconds() const { return prob > 0 ? start.max + end.max : 0; }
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
  RateChance stretch{{0, 0.9, 1.1}};  // Divides the length.
  int stretch_fft_size = 512;
  Chance gain{0, -10, 10};
  Chance noise{0, 10, 50};
  std::vector<fs::path> noise_data;
  double noise_max_gain_db = 300;
  Chance white_noise{0, -90, -46};
  SilenceConfig silence;

  void declare(Schema& schema);
  // Refuses inconsistent values, and an augmentation that `given` configures without its `prob`.
  void validate(const Settings& given) const;

  bool enabled() const;
  bool can_shorten() const;
  bool moves_times() const {
    return trim_silence || speed.prob > 0 || stretch.prob > 0 ||
           (silence.prob > 0 && silence.start.max > 0);
  }
  // The largest factor by which speed and time stretch can lengthen an utterance; at least 1.
  double growth() const;

  // Whether `key` starts with the name of a setting that affects how utterances are augmented.
  static bool decides(std::string_view key);
};

}  // namespace headroom::data
