#pragma once

#include <atomic>
#include <vector>

#include "base/random.h"
#include "data/store/corpus.h"

namespace headroom::data {

// Recordings of noise, resampled to the rate of the corpus's front end. Thread-safe.
class NoiseBank {
 public:
  // The corpus holds waveforms, and must outlive the bank.
  explicit NoiseBank(const Corpus& recordings);

  // Adds a recording chosen uniformly at random, scaled so that its overall power is `snr_db` below
  // that of `samples`. A longer recording contributes a random excerpt, and a shorter one is added
  // at a random position.
  void add_to(std::vector<float>& samples, double snr_db, double max_gain_db, RandomKey key) const;

 private:
  double power_of(int64_t recording) const;

  const Corpus& recordings_;
  mutable std::vector<std::atomic<float>> powers_;  // 0 until the recording has been read whole.
};

// Adds Gaussian noise whose standard deviation is `level_db` relative to full scale.
void add_white_noise(std::vector<float>& samples, double level_db, RandomKey key);

void amplify(std::vector<float>& samples, double gain_db);

}  // namespace headroom::data
