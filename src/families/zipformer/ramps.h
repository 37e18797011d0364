#pragma once

#include "base/ramp.h"
#include "formats/schema.h"
#include "nn/layers.h"

namespace headroom::zipformer {

// The keys that say how fast a run goes through the ramps.
struct RampConfig {
  double seconds = 600;  // The audio that counts as one batch.
  Switch finished = Switch::kAuto;

  void declare(Schema& schema) {
    schema.add("train.ramp_seconds", seconds, {1e-3, 1e9},
               "Audio that Zipformer's schedules count as one batch: icefall's ref_duration");
    schema.add("train.finished_ramps", finished,
               "Start those schedules at their ends; auto does so with model.init");
  }
};

// Zipformer changes many rates and limits during training. icefall gives each as a function of the
// batch count, in batches of a standard size. This turns them into functions of the run's step.
// Outside training they are all zero, which leaves their ops out of the graph.
class Ramps {
 public:
  Ramps(const RampConfig& config, const nn::Mode& mode)
      : training_(mode.training),
        finished_(config.finished == Switch::kAuto ? mode.is_fine_tuning
                                                   : config.finished == Switch::kOn),
        counts_per_step_(mode.batch_seconds / config.seconds) {}

  bool trains() const { return training_; }
  Ramp constant(double value) const { return training_ ? value : 0; }
  // Each point is {batch count, value}. Step 1 has the count 0.
  Ramp through(std::vector<Ramp::Point> points) const {
    if (!training_ || finished_) return constant(points.back().value);
    for (Ramp::Point& point : points) point.step = 1 + point.step / counts_per_step_;
    return Ramp(std::move(points));
  }

 private:
  bool training_, finished_;
  double counts_per_step_;
};

}  // namespace headroom::zipformer
