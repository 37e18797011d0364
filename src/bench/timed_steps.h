#pragma once

#include <optional>

#include "comm/watchdog.h"
#include "train/step/batch_feed.h"
#include "train/step/step.h"

namespace headroom::bench {

// Whole training steps of a model with random weights, after a few to warm up. All is collective.
class TimedSteps {
 public:
  // With `inputs`, whose config it replaces, the batches are theirs. Without, they are synthetic,
  // with new lengths in each, and making them is not timed.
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
