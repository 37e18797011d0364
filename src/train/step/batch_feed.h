#pragma once

#include "data/loader/loader.h"
#include "data/sampling/sampler.h"
#include "run/incident.h"
#include "train/setup/learner.h"
#include "train/setup/run_inputs.h"

namespace headroom::train {

// This rank's share of each step, loaded ahead.
class BatchFeed {
 public:
  BatchFeed(const RunInputs& inputs, const Learner& learner, int cores, int64_t first_step);

  int64_t last_step() const { return options_.last_step; }
  double epoch_at(int64_t step) const { return sampler_.epoch_at(step); }

  struct Delivery {
    const data::Batch& batch;    // It is empty if one of the other fields is set.
    double lost_seconds = 0;     // The host could not hold the batch, even with nothing read ahead.
    std::exception_ptr failure;  // The data cannot be read.
  };
  // Returns the next step's batch.
  Delivery next(const run::IncidentSink& report);

 private:
  std::vector<data::Group> share_of(int64_t step);

  const RunInputs& inputs_;
  const plan::MemoryPlan& plan_;
  int rank_, frame_size_;
  data::Sampler sampler_;
  data::Loader::Options options_;  // Its first step is the next one.
  std::unique_ptr<data::Loader> loader_;
  data::Batch empty_;
};

}  // namespace headroom::train
