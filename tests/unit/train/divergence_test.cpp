#include "train/step/divergence.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

namespace headroom::train {
namespace {

struct Outcome {
  int64_t stopped_at;  // 0 if it finished.
  int64_t healthy_step;
};

Outcome follow(int64_t steps, const std::function<double(int64_t)>& loss, double factor = 5) {
  checkpoint::Health health;
  DivergenceWatch watch(factor, health);
  for (int64_t step = 1; step <= steps; ++step) {
    watch.add(step, loss(step));
    if (watch.has_diverged(step == steps)) return {step, health.healthy_step};
  }
  return {0, health.healthy_step};
}

TEST(Divergence, ALossThatStaysHighStopsTheRunAndNamesTheLastGoodWeights) {
  // The loss of step 101 is the first from bad weights, so those came from update 100.
  const auto loss = [](int64_t step) { return step <= 100 ? 2.0 : 50.0; };
  EXPECT_EQ(follow(1000, loss).stopped_at, 150);
  EXPECT_EQ(follow(1000, loss).healthy_step, 99);
  EXPECT_EQ(follow(103, loss).stopped_at, 103);
  EXPECT_EQ(follow(102, loss).stopped_at, 0);
  EXPECT_EQ(follow(1000, loss, 0).stopped_at, 0);
  EXPECT_EQ(follow(9, [](int64_t step) { return step == 1 ? 2 : INFINITY; }).stopped_at, 9);
}

TEST(Divergence, ALowLossAmongHighOnesIsNoRecovery) {
  const auto loss = [](int64_t step) { return step <= 100 || step % 40 == 0 ? 2.0 : 50.0; };
  EXPECT_GT(follow(1000, loss).stopped_at, 0);
  EXPECT_EQ(follow(1000, loss).healthy_step, 99);
}

TEST(Divergence, SpikesNoiseAndRisingWeightsAreHealthy) {
  const auto spike = [](int64_t step) { return step > 100 && step <= 140 ? 500.0 : 2.0; };
  EXPECT_EQ(follow(1000, spike).stopped_at, 0);
  EXPECT_EQ(follow(1000, spike).healthy_step, 999);
  const auto rising = [](int64_t step) { return 1 + std::min<double>(step, 500) / 200; };
  EXPECT_EQ(follow(1000, rising).stopped_at, 0);
  const auto back_from_nothing = [](int64_t step) {
    return step < 50 ? 20 : step < 500 ? 1e-4 : 0.5;
  };
  EXPECT_EQ(follow(1000, back_from_nothing).stopped_at, 0);
  // A batch of one utterance has losses that spread over orders of magnitude.
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const auto noisy = [&](int64_t step) {
      return std::exp(RandomKey{seed}.derive(1).normal(step));
    };
    EXPECT_EQ(follow(2000, noisy).stopped_at, 0) << seed;
  }
}

}  // namespace
}  // namespace headroom::train
