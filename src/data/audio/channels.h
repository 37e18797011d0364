#pragma once

#include <numeric>
#include <span>

// A microphone that is wired the wrong way round gives a channel that cancels the others.
namespace headroom::data {

inline constexpr const char* kChannelsCancel =
    "had channels that cancel each other, so the loudest was taken";

inline double energy_of(std::span<const float> samples) {
  return std::inner_product(samples.begin(), samples.end(), samples.begin(), 0.0);
}

// The mean of N uncorrelated channels keeps 1/N of their mean energy. Channels count as cancelling
// if their mean keeps less than a quarter of that.
inline bool channels_cancel(double energy_of_mean, std::span<const double> energies) {
  const auto channels = static_cast<double>(energies.size());
  return energy_of_mean < std::reduce(energies.begin(), energies.end()) / channels / channels / 4;
}

}  // namespace headroom::data
