#pragma once

#include <optional>

#include "checkpoint/checkpoint.h"

namespace headroom::train {

// Detects divergence: losses that stay far above their earlier level. All ranks see the same
// losses, and so reach the same verdict. Its state lives in `health`, which checkpoints save.
class DivergenceWatch {
 public:
  // A `factor` of 0 finds nothing suspect.
  DivergenceWatch(double factor, checkpoint::Health& health) : factor_(factor), health_(health) {}

  // `loss` is infinite for a step in which nothing was finite.
  void add(int64_t step, double loss);

  // The loss above which a step is suspect. There is none until enough steps have been seen.
  std::optional<double> limit() const;
  bool is_suspect() const { return health_.suspicion > 0; }
  // At the run's end there is no time left to recover, so fewer steps decide.
  bool has_diverged(bool is_last_step) const;

 private:
  double factor_;
  checkpoint::Health& health_;
};

}  // namespace headroom::train
