#pragma once

#include "train/setup/learner.h"

namespace headroom::train {

// Times each override beside its plain twin, and the library's candidates for each matrix product,
// on a micro-batch of the size that a rank with `device_limit` bytes will run. The device then
// keeps the fastest of each. A later start on such a card takes the same choices from a cache. It
// frees all that it takes, and changes nothing if memory runs out.
void tune_kernels(const TrainingGraph& training_graph, const Config& config, Device& device,
                  int ranks, int64_t device_limit);

}  // namespace headroom::train
