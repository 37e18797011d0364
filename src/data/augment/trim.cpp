#include "data/augment/trim.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace headroom::data {
namespace {

constexpr double kLeastPower = 1e-10;

// The cumulative energy of the samples before a position. The position must never move backwards.
class RunningEnergy {
 public:
  explicit RunningEnergy(std::span<const float> samples) : samples_(samples) {}

  double before(int64_t place) {
    for (const int64_t end = std::min(place, std::ssize(samples_)); next_ < end; ++next_)
      sum_ += double{samples_[next_]} * samples_[next_];
    return sum_;
  }

 private:
  std::span<const float> samples_;
  int64_t next_ = 0;
  double sum_ = 0;
};

// Frame t is centred on sample t * hop, with zeros beyond both ends.
std::vector<float> frame_powers(std::span<const float> samples, int64_t length, int64_t hop) {
  std::vector<float> powers(1 + (std::ssize(samples) - length % 2) / hop);
  RunningEnergy to_start(samples), to_end(samples);
  for (int64_t frame = 0; frame < std::ssize(powers); ++frame) {
    const int64_t start = frame * hop - length / 2;
    const double energy = to_end.before(start + length) - to_start.before(start);
    powers[frame] = static_cast<float>(std::max(energy / length, kLeastPower));
  }
  return powers;
}

}  // namespace

std::span<const float> without_silence(std::span<const float> samples, const TrimConfig& config) {
  if (samples.empty()) return samples;
  const std::vector<float> powers = frame_powers(samples, config.frame_length, config.hop_length);
  const double threshold =
      *std::max_element(powers.begin(), powers.end()) * std::pow(10.0, -config.top_db / 10);
  const auto sounds = [&](float power) { return power > threshold; };
  const size_t first = std::find_if(powers.begin(), powers.end(), sounds) - powers.begin();
  const size_t end = powers.rend() - std::find_if(powers.rbegin(), powers.rend(), sounds);
  return samples.first(std::min(samples.size(), end * config.hop_length))
      .subspan(first * config.hop_length);
}

}  // namespace headroom::data
