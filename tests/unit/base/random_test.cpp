#include "base/random.h"

#include <gtest/gtest.h>

#include <functional>

namespace headroom {
namespace {

constexpr int kDraws = 200'000;
const double kFiveSigma = 5 / std::sqrt(kDraws);

double mean_of(const std::function<double(uint32_t)>& draw) {
  double sum = 0;
  for (uint32_t i = 0; i < kDraws; ++i) sum += draw(i);
  return sum / kDraws;
}

// Zero mean and unit variance.
double centred(RandomKey key, uint32_t counter) {
  return (key.uniform(counter) - 0.5) * std::sqrt(12.0);
}

TEST(Random, HasTheRightMoments) {
  const RandomKey key = root_key(1, RandomPurpose::kStep);
  EXPECT_NEAR(mean_of([&](uint32_t i) { return centred(key, i); }), 0, kFiveSigma);
  EXPECT_NEAR(mean_of([&](uint32_t i) { return key.normal(i); }), 0, kFiveSigma);
  EXPECT_NEAR(mean_of([&](uint32_t i) { return std::pow(key.normal(i), 2); }), 1, 2 * kFiveSigma);
}

TEST(Random, NeighbouringCountersAndKeysAreUncorrelated) {
  const RandomKey key = root_key(2, RandomPurpose::kStep);
  for (const uint32_t lag : {1, 2, 16, 1024}) {
    EXPECT_NEAR(mean_of([&](uint32_t i) { return centred(key, i) * centred(key, i + lag); }), 0,
                kFiveSigma);
    EXPECT_NEAR(mean_of([&](uint32_t i) {
                  return centred(key.derive(i), 3) * centred(key.derive(i + lag), 3);
                }),
                0, kFiveSigma);
  }
}

}  // namespace
}  // namespace headroom
