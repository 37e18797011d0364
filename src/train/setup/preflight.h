#pragma once

#include "train/setup/learner.h"
#include "train/setup/listing.h"

namespace headroom::train {

// What can be foreseen of a run, beyond its memory. `plan`, `submit` and `train` all say it.
struct Preflight {
  struct Run {
    const Config& config;
    const TrainingGraph& training_graph;
    const plan::MemoryPlan& plan;
    const plan::Workload& workload;
    // Each is null where the config names none, or it is yet to be learned.
    const Listing* training;
    const Listing* validation;
    const data::Tokenizer* tokenizer;
    // Its first start has checked the data, so that is left out.
    bool is_resumed = false;
  };

  explicit Preflight(const Run& run);

  int64_t steps = 0;  // 0 where it is not known.

  // Sentences for the user.
  std::string length;
  std::string note;  // What could not be checked in full.
  std::vector<std::string> warnings;
  std::string refusal;  // Empty unless the run is bound to stop on its way.
};

}  // namespace headroom::train
