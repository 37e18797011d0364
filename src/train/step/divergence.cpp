#include "train/step/divergence.h"

#include <algorithm>
#include <cmath>

namespace headroom::train {
namespace {

// A window's level is its highest loss, so that the ordinary spread between batches is within it.
constexpr int kWindowSteps = 20;
// A loss that has fallen to almost nothing can rise many times over and still be healthy.
constexpr double kLeastShareOfHighest = 0.01;
// The suspect steps that count as divergence. A spike that a run recovers from is shorter than
// this.
constexpr int kPatience = 50, kPatienceAtTheEnd = 3;

}  // namespace

std::optional<double> DivergenceWatch::limit() const {
  const checkpoint::Health& h = health_;
  const double level = h.lowest_level > 0 ? h.lowest_level : h.window_level;
  if (factor_ == 0 || level <= 0) return std::nullopt;
  return factor_ * std::max(level, kLeastShareOfHighest * h.highest_level);
}

void DivergenceWatch::add(int64_t step, double loss) {
  checkpoint::Health& h = health_;
  if (const std::optional<double> most = limit(); most && loss > *most) {
    ++h.suspicion;
    return;
  }
  if (!std::isfinite(loss)) return;
  // Suspicion is only halved, so that one low loss among high ones does not clear it.
  h.suspicion /= 2;
  // A step's loss is that of the weights before its update.
  if (h.suspicion == 0) h.healthy_step = step - 1;
  h.window_level = std::max(h.window_level, loss);
  if (++h.window_steps < kWindowSteps) return;
  h.lowest_level = h.lowest_level > 0 ? std::min(h.lowest_level, h.window_level) : h.window_level;
  h.highest_level = std::max(h.highest_level, h.window_level);
  h.window_level = 0;
  h.window_steps = 0;
}

bool DivergenceWatch::has_diverged(bool is_last_step) const {
  return health_.suspicion >= (is_last_step ? kPatienceAtTheEnd : kPatience);
}

}  // namespace headroom::train
