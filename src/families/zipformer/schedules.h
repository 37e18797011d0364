#pragma once

#include "graph/ir/ramp.h"

namespace headroom::nn {

// How fast a run goes through Zipformer's schedules, which count batches of a standard size.
class Pace {
 public:
  // Outside training: every rate and chance is zero.
  Pace() = default;
  Pace(double counts_per_step, bool finished)
      : counts_per_step_(counts_per_step), finished_(finished) {}

  bool trains() const { return counts_per_step_ > 0; }

  ops::Ramp operator()(double constant) const { return trains() ? constant : 0; }
  // From points at counts. Step 1 has the count 0.
  ops::Ramp operator()(std::vector<ops::Ramp::Point> points) const {
    if (!trains() || finished_) return (*this)(points.back().value);
    for (ops::Ramp::Point& point : points) point.step = 1 + point.step / counts_per_step_;
    return ops::Ramp(std::move(points));
  }

 private:
  double counts_per_step_ = 0;
  bool finished_ = false;
};

}  // namespace headroom::nn
