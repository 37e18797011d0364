#include "optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace headroom::optim {
namespace {

// The rate rises from 1% of the peak, holds the peak until half the run is over, and then decays
// exponentially. By default the warm-up takes a tenth of the run, and the decay ends at 5% of the
// peak.
double tri_stage_rate(const Schedule& s, double done, double total) {
  const double warmup =
      s.warmup_steps > 0 ? static_cast<double>(s.warmup_steps) : std::floor(total / 10);
  if (done < warmup) return s.learning_rate * std::lerp(0.01, 1.0, done / warmup);
  const double decay_start = std::max(warmup, std::floor(total / 2));
  if (done <= decay_start || s.learning_rate == 0) return s.learning_rate;
  const double last_share = s.min_learning_rate > 0 ? s.min_learning_rate / s.learning_rate : 0.05;
  return s.learning_rate * std::pow(last_share, (done - decay_start) / (total - decay_start));
}

// The Eden schedule (Yao et al., 2024), which does not depend on the run's length.
double eden_rate(const Schedule& s, double step, double epochs_done) {
  const auto decay = [](double time, double unit) {
    return unit > 0 ? std::pow(1 + std::pow(time / unit, 2), -0.25) : 1;
  };
  const double rate =
      s.learning_rate * decay(step, s.decay_steps) * decay(std::floor(epochs_done), s.decay_epochs);
  const auto warmup = static_cast<double>(s.warmup_steps);
  return step < warmup ? rate * std::lerp(s.warmup_start, 1.0, step / warmup)
                       : std::max(rate, s.min_learning_rate);
}

}  // namespace

void Schedule::declare(Schema& schema) {
  schema.add_choice("schedule.kind", kind,
                    {"cosine", "noam", "constant", "linear", "tri_stage", "eden"},
                    "After the warm-up");
  schema.add("schedule.learning_rate", learning_rate, {0, 1000},
             "The peak; for noam, the factor on (width * step)^-0.5");
  schema.add("schedule.min_learning_rate", min_learning_rate, {0, 1000}, "Where the decay ends");
  schema.add("schedule.warmup_steps", warmup_steps, {}, "Steps of linear rise");
  schema.add("schedule.warmup_start", warmup_start, {0, 1},
             "For eden: the share of the rate that the rise starts from");
  schema.add("schedule.decay_steps", decay_steps, {},
             "For eden: where decay by steps sets in (icefall's lr_batches); 0 is never");
  schema.add("schedule.decay_epochs", decay_epochs, {},
             "For eden: where decay by epochs sets in (icefall's lr_epochs); 0 is never");
}

double Schedule::rate(int64_t step, int64_t total_steps, int model_width,
                      double epochs_done) const {
  if (kind == Kind::kEden) return eden_rate(*this, static_cast<double>(step), epochs_done);
  const auto done = static_cast<double>(step - 1);
  const auto warmup = static_cast<double>(warmup_steps);
  if (kind == Kind::kTriStage) return tri_stage_rate(*this, done, static_cast<double>(total_steps));
  if (kind == Kind::kNoam) {
    const double n = std::max(done, 1.0);
    const double decayed = learning_rate / std::sqrt(model_width * n);
    return n < warmup ? decayed * std::pow(n / warmup, 1.5) : std::max(decayed, min_learning_rate);
  }
  if (done <= warmup) return learning_rate * (done + 1) / (warmup + 1);
  if (kind == Kind::kConstant) return learning_rate;
  const double progress = (done - warmup) / (static_cast<double>(total_steps) - warmup);
  if (kind == Kind::kLinear) return std::lerp(learning_rate, min_learning_rate, progress);
  return std::lerp(min_learning_rate, learning_rate,
                   (1 + std::cos(std::numbers::pi * progress)) / 2);
}

}  // namespace headroom::optim
