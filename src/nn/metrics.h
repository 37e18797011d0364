#pragma once

#include <array>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace headroom::nn {

// The sums behind a model's own metrics, each of which is a weighted mean. Model::metric_names()
// says what they are. The size is fixed, so that ranks can exchange them as plain bytes.
struct Metrics {
  double weight = 0;
  std::array<double, 6> sums{};

  Metrics& operator+=(const Metrics& other) {
    weight += other.weight;
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += other.sums[i];
    return *this;
  }

  // Each name with its mean. It is empty if nothing was counted.
  std::vector<std::pair<std::string, double>> means(std::span<const std::string> names) const {
    std::vector<std::pair<std::string, double>> all;
    for (size_t i = 0; i < names.size() && weight > 0; ++i)
      all.emplace_back(names[i], sums.at(i) / weight);
    return all;
  }
};

}  // namespace headroom::nn
