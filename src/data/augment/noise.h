#pragma once

#include <atomic>
#include <vector>

#include "base/random.h"
#include "data/store/corpus.h"

namespace headroom::data {

// Recordings of noise, at their corpus's front end's rate. Thread-safe.
class NoiseBank {
 public:
  // The corpus holds waveforms, and must outlive the bank.
  explicit NoiseBank(const Corpus& recordings);

  // Adds one recording, any with equal chance, scaled so that the whole of it has `snr_db` less
  // power than `samples`. A longer one gives a random part; a shorter one goes to a random place.
  void add_to(std::vector<float>& samples, double snr_db, double max_gain_db, RandomKey key) const;

 private:
  double power_of(int64_t recording) const;

  const Corpus& recordings_;
  mutable std::vector<std::atomic<float>> powers_;  // 0 until the recording has been read whole.
};

// Gaussian, with a deviation of `level_db` relative to full scale.
void add_white_noise(std::vector<float>& samples, double level_db, RandomKey key);

void amplify(std::vector<float>& samples, double gain_db);

}  // namespace headroom::data
