#pragma once

#include "train/setup/learner.h"

namespace headroom::bench {

// This rank's share of a step of random utterances, each within 1/15 of memory.assumed_seconds.
data::Batch synthetic_batch(const train::Config& config, const train::Learner& learner,
                            int64_t step);

// It consists of waveforms if a real run would store waveforms and not features.
plan::Workload synthetic_workload(const train::Config& config);

}  // namespace headroom::bench
