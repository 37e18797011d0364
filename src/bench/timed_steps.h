#pragma once

#include <optional>

#include "comm/watchdog.h"
#include "train/step/batch_feed.h"
#include "train/step/step.h"

namespace headroom::bench {

// Runs and times whole training steps of a model with random weights, after a few warm-up steps.
// The constructor and the steps are collective.
class TimedSteps {
 public:
  // With `inputs`, the batches come from its data, and its config is replaced. Without it, the
  // batches are synthetic, with new lengths in each, and making them is not timed.
  TimedSteps(const comm::World& world, train::Config config, const comm::Placement& placement,
             train::RunInputs* inputs = nullptr);

  struct Step {
    train::StepResult result;
    double seconds;
    const data::Batch& batch;  // Valid until the next step.
  };
  Step next();

  const train::Learner& learner() const { return learner_; }

 private:
  train::Config config_;
  comm::Watchdog watchdog_;
  train::Learner learner_;
  std::optional<train::BatchFeed> feed_;
  data::Batch synthetic_;
  int64_t step_ = 0;
};

}  // namespace headroom::bench
