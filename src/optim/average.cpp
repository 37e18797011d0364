#include "optim/average.h"

#include <algorithm>
#include <cmath>

namespace headroom::optim {

void AverageConfig::declare(Schema& schema) {
  schema.add_choice("average.kind", kind, {"none", "running", "ema"},
                    "A mean of the weights over steps, for validation, eval and export");
  schema.add("average.start", start, {0, 1},
             "For running: the share of the run that it leaves out");
  schema.add("average.decay", decay, {0, 1}, "For ema: what one step keeps of the past");
  schema.add("average.every_steps", every_steps, {1, 1e9}, "How often the weights join it");
}

bool AverageConfig::has_begun(int64_t step, int64_t last_step) const {
  return kind == Kind::kEma || (kind == Kind::kRunning &&
                                static_cast<double>(step) > start * static_cast<double>(last_step));
}

bool AverageConfig::is_due(int64_t step, int64_t last_step) const {
  return step % every_steps == 0 && has_begun(step, last_step);
}

bool AverageConfig::continues(const AverageConfig& before, int64_t step, int64_t last_step) const {
  return kind == before.kind && has_begun(step, last_step);
}

double AverageConfig::share(int64_t count) const {
  // An EMA begins as a plain mean, or else the first weights would outweigh all others for long.
  const double equal = 1 / static_cast<double>(count);
  return kind == Kind::kEma ? std::max(equal, 1 - std::pow(decay, every_steps)) : equal;
}

}  // namespace headroom::optim
