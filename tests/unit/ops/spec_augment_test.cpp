// The ways of Lhotse and of NeMo's cut-outs; definition_test.cpp has plain bands and spans.

#include "ops/masks/spec_augment.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "device/cpu/cpu_device.h"
#include "selftest/trial.h"

namespace headroom::selftest {
namespace {

using Vector = std::vector<double>;

constexpr int kUtterances = 300;

// For each of many utterances, [frames, bins]. Every bin of frame t starts as t + 1.
std::vector<Vector> augmented(kernels::SpecAugmentMasks masks, int frames, int bins = 1) {
  const auto build = [&](Stage& s) {
    return ops::spec_augment(s.input({s.frames, bins, 1, graph::Element::kFloat}, false), masks);
  };
  Trial trial(
      {"", build, false},
      {bins, std::vector(kUtterances, frames), std::vector(kUtterances, 0), {kUtterances}, 2048});
  Vector& features = trial.arguments[0];
  for (size_t i = 0; i < features.size(); ++i)
    features[i] = static_cast<int>(i) / bins % frames + 1;
  const Vector all = trial.run(*open_cpu(1), DType::kF64).result;
  std::vector<Vector> each;
  for (auto next = all.begin(); next != all.end(); next += frames * bins)
    each.emplace_back(next, next + frames * bins);
  return each;
}

struct Coverage {
  double mean = 0, most = 0;  // Shares of an utterance.
  int most_runs = 0, untouched = 0;

  explicit Coverage(const std::vector<Vector>& utterances) {
    for (const Vector& x : utterances) {
      const double share =
          static_cast<double>(std::ranges::count(x, 0)) / static_cast<double>(x.size());
      int runs = 0;
      for (size_t i = 0; i < x.size(); ++i) runs += x[i] == 0 && (i == 0 || x[i - 1] != 0) ? 1 : 0;
      mean += share / kUtterances;
      most = std::max(most, share);
      most_runs = std::max(most_runs, runs);
      untouched += runs == 0 ? 1 : 0;
    }
  }
};

TEST(SpecAugment, TakesAsFewSpansAsCouldCoverTheTotalShare) {
  // 180 of 1,200 frames are two spans of under 90, which have 44.5 on average.
  const Coverage usual(
      augmented({.time_masks = 10, .time_total_share = 0.15F, .time_frames = 100}, 1200));
  EXPECT_EQ(usual.most_runs, 2);
  EXPECT_LT(usual.most, 0.15);
  EXPECT_NEAR(usual.mean, 0.073, 0.006);

  const Coverage limited(
      augmented({.time_masks = 3, .time_total_share = 0.9F, .time_frames = 10}, 1000));
  EXPECT_EQ(limited.most_runs, 3);
  EXPECT_LE(limited.most, 0.027);
  EXPECT_EQ(
      Coverage(augmented({.time_masks = 10, .time_total_share = 0.15F, .time_frames = 100}, 1))
          .most,
      0);
}

TEST(SpecAugment, SparesSomeUtterances) {
  const Coverage found(
      augmented({.time_masks = 10, .time_share = 0.2F, .probability = 0.75F}, 100));
  EXPECT_NEAR(found.untouched, 0.25 * kUtterances, 25);
}

TEST(SpecAugment, WarpsTimeWithinItsReach) {
  constexpr int kReach = 8, kFrames = 60;
  double furthest = 0;
  for (const Vector& x : augmented({.time_warp = kReach}, kFrames)) {
    EXPECT_TRUE(std::ranges::is_sorted(x, [](double a, double b) { return a < b - 0.1; }));
    for (int t = 0; t < kFrames; ++t) furthest = std::max(furthest, std::abs(x[t] - (t + 1)));
  }
  EXPECT_NEAR(furthest, kReach, 0.6);
  const int too_short = 2 * kReach + 1;
  EXPECT_EQ(augmented({.time_warp = kReach}, too_short), augmented({}, too_short));
}

TEST(SpecAugment, CutsOutRectangles) {
  constexpr int kFrames = 20, kBins = 8;
  int most_frames = 0, most_bins = 0;
  for (const Vector& x :
       augmented({.rect_masks = 1, .rect_freq = 3, .rect_time = 5}, kFrames, kBins)) {
    const auto first = static_cast<int>(std::ranges::find(x, 0) - x.begin());
    const auto last = static_cast<int>(std::find(x.rbegin(), x.rend(), 0).base() - x.begin()) - 1;
    if (last < 0) continue;
    const int frames = last / kBins - first / kBins + 1, bins = last % kBins - first % kBins + 1;
    EXPECT_EQ(std::ranges::count(x, 0), frames * bins);
    most_frames = std::max(most_frames, frames);
    most_bins = std::max(most_bins, bins);
  }
  EXPECT_EQ(most_frames, 5);
  EXPECT_EQ(most_bins, 3);
}

}  // namespace
}  // namespace headroom::selftest
