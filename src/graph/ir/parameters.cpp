#include "graph/ir/parameters.h"

#include <cmath>
#include <functional>
#include <numeric>

#include "base/checksum.h"

namespace headroom::graph {

namespace {

float sinusoid(int64_t row, int64_t column, int64_t width) {
  constexpr double kLongestPeriod = 10000;
  const int64_t half = width / 2;
  const double share =
      static_cast<double>(column % half) / static_cast<double>(std::max<int64_t>(half - 1, 1));
  const double angle = static_cast<double>(row) * std::pow(kLongestPeriod, -share);
  return static_cast<float>(column < half ? std::sin(angle) : std::cos(angle));
}

}  // namespace

Initializer Initializer::for_fan_in(int64_t inputs) {
  return {Kind::kUniform, 1 / std::sqrt(static_cast<float>(inputs))};
}

std::vector<float> NamedTensor::initial_values(uint64_t seed, int64_t first, int64_t count) const {
  const RandomKey key = root_key(seed, RandomPurpose::kWeights).derive(checksum(name));
  std::vector<float> values(count, initializer.scale);
  for (int64_t i = first; i < first + count; ++i) {
    float& value = values[i - first];
    if (initializer.kind == Initializer::Kind::kUniform) value *= 2 * key.uniform(i) - 1;
    if (initializer.kind == Initializer::Kind::kNormal) value *= key.normal(i);
    if (initializer.kind == Initializer::Kind::kSinusoids)
      value *= sinusoid(i / shape.back(), i % shape.back(), shape.back());
    if (i >= initializer.patch_first && i < initializer.patch_end) value = initializer.patch_value;
  }
  return values;
}

Parameter ParameterSet::add(std::string name, std::vector<int64_t> shape, Initializer initializer) {
  const int64_t size = std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  const bool frozen = is_frozen_ && is_frozen_(name);
  const int64_t start = flat_size_;
  (frozen ? frozen_size_ : flat_size_) += round_up(size, kAlignment);
  const Parameter parameter{frozen ? -frozen_size_ : start, size, static_cast<int>(shape.front())};
  parameters_.push_back({std::move(name), std::move(shape), parameter.offset, size, initializer});
  return parameter;
}

Statistic ParameterSet::add_statistic(std::string name, int size, float initial) {
  const Statistic statistic{statistics_size_, size};
  statistics_.push_back(
      {std::move(name), {size}, statistics_size_, size, Initializer::constant(initial)});
  statistics_size_ += size;
  return statistic;
}

int64_t ParameterSet::count() const {
  int64_t total = 0;
  for (const NamedTensor& parameter : parameters_) total += parameter.size;
  return total;
}

}  // namespace headroom::graph
