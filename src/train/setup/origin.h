#pragma once

#include "checkpoint/checkpoint.h"
#include "train/setup/config.h"

// Which weights a run began from, whatever their path. Both functions are collective.
namespace headroom::train {

uint64_t fingerprint_of(const comm::World& world, const formats::TensorSource& weights);

// Refuses an `init` that holds other weights than this run began from. It returns the path to keep
// on record, which is the earlier one unless `init` is known to hold those weights.
fs::path checked_origin(const comm::World& world, const checkpoint::Checkpoint& resumed,
                        const fs::path& run, const fs::path& init);

}  // namespace headroom::train
