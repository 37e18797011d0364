#include "cluster/stragglers.h"

#include <algorithm>
#include <utility>

namespace headroom::cluster {
namespace {

constexpr double kSlow = 1.25;
constexpr double kPersistent = 0.8;
constexpr int kFewestSteps = 20;

}  // namespace

Stragglers::Stragglers(int ranks, double stretch_seconds)
    : stretch_seconds_(stretch_seconds), tallies_(ranks), reported_(ranks) {}

std::vector<Stragglers::Finding> Stragglers::after_step(std::span<const RankTiming> timings) {
  std::vector<double> costs;
  for (const RankTiming& timing : timings) {
    if (timing.audio_seconds > 0) costs.push_back(timing.seconds / timing.audio_seconds);
  }
  if (costs.size() < 2) return {};
  // The lower median, so that one of two ranks can be slow.
  const auto usual = costs.begin() + (std::ssize(costs) - 1) / 2;
  std::nth_element(costs.begin(), usual, costs.end());
  for (size_t rank = 0; rank < timings.size(); ++rank) {
    if (timings[rank].audio_seconds <= 0) continue;
    const double slowdown = timings[rank].seconds / timings[rank].audio_seconds / *usual;
    Tally& tally = tallies_[rank];
    ++tally.steps;
    tally.slow_steps += slowdown > kSlow ? 1 : 0;
    tally.slowdowns += slowdown;
  }
  seconds_ += std::max_element(
                  timings.begin(), timings.end(),
                  [](const RankTiming& a, const RankTiming& b) { return a.seconds < b.seconds; })
                  ->seconds;
  if (++steps_ < kFewestSteps || seconds_ < stretch_seconds_) return {};

  std::vector<Finding> findings;
  for (int rank = 0; rank < std::ssize(tallies_); ++rank) {
    const Tally tally = std::exchange(tallies_[rank], {});
    const bool slow = tally.slow_steps >= kPersistent * steps_;
    if (slow && !reported_[rank])
      findings.push_back({rank, tally.slowdowns / tally.steps, tally.steps});
    // A rank near the threshold is not reported over and over.
    reported_[rank] = slow || (reported_[rank] && tally.slow_steps > (1 - kPersistent) * steps_);
  }
  seconds_ = steps_ = 0;
  return findings;
}

}  // namespace headroom::cluster
