#pragma once

#include "train/setup/learner.h"

// A GPU's libraries take memory for their code and buffers when they are first used. All this comes
// before the free memory is measured, so that the plan counts it.
namespace headroom::train {

// Collective.
void warm_up_collectives(const comm::World& world, comm::Collectives& collectives, Device& device,
                         int64_t bucket_size);

// Runs micro-batches of silence, from about a rank's share of a step down to the shortest, since
// cuBLASLt has other kernels for other sizes. It stays within `bytes`, and frees all that it takes.
void warm_up_model(const TrainingGraph& training_graph, const Config& config, Device& device,
                   int ranks, int64_t bytes);

}  // namespace headroom::train
