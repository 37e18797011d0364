#pragma once

#include <optional>

#include "checkpoint/checkpoint.h"

namespace headroom::train {

// Follows a run's losses, to tell when they stay far above their past. All ranks see the same
// losses, and so come to the same judgement. What it knows lives in `health`, which checkpoints
// keep.
class DivergenceWatch {
 public:
  // A `factor` of 0 finds nothing suspect.
  DivergenceWatch(double factor, checkpoint::Health& health) : factor_(factor), health_(health) {}

  // `loss` is infinite for a step in which nothing was finite.
  void add(int64_t step, double loss);

  // Above this, a step is suspect. Nothing until there is a past.
  std::optional<double> limit() const;
  bool is_suspect() const { return health_.suspicion > 0; }
  // At the run's end there is no time left to recover, so fewer steps decide.
  bool has_diverged(bool is_last_step) const;

 private:
  double factor_;
  checkpoint::Health& health_;
};

}  // namespace headroom::train
