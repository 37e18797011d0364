#pragma once

#include "train/setup/checks/data_findings.h"
#include "train/setup/learner.h"
#include "train/setup/listing.h"

namespace headroom::train {

// The checks and estimates for a run, other than its memory plan. `plan`, `submit` and `train` all
// report them.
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
    // Null without data, and for a resumed run, whose first start has checked the data.
    const DataFindings* data;
  };

  explicit Preflight(const Run& run);

  int64_t steps = 0;  // 0 where it is not known.

  // Sentences for the user.
  std::string length;
  std::string note;  // What could not be checked in full.
  std::vector<std::string> warnings;
  std::string refusal;  // It is empty unless the run is certain to fail partway.
};

}  // namespace headroom::train
