#pragma once

#include "device/counting_device.h"
#include "train/step/step.h"

namespace headroom::bench {

// The config with which one rank's step is counted on this card.
train::Config for_counting(train::Config config, const Card& card);

struct CountedStep {
  train::StepResult result;
  int64_t offloaded_bytes;  // The optimizer's state that lies in host memory.
};

// Runs two real training steps of a model whose weights are zeros, on one rank. `before_second` is
// called between them, when all that a run allocates once is done.
CountedStep run_counted_step(const train::Config& config, const comm::Placement& placement,
                             const std::function<void()>& before_second);

struct StepCount {
  DType type;
  double audio_seconds;
  int micro_batches;
  WorkCount total;
  std::map<std::string, WorkCount> by_name;
  kernels::Tally tally;
};

// The work of one synthetic step, with no GPU.
StepCount count_step(const train::Config& config, const Card& card);

}  // namespace headroom::bench
