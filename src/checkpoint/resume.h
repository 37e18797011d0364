#pragma once

#include "checkpoint/checkpoint.h"
#include "checkpoint/weights.h"
#include "comm/mesh.h"

namespace headroom::checkpoint {

// One rank's training state.
struct Holdings {
  const optim::Partition& partition;
  const comm::Mesh& mesh;
  graph::ModelState& state;
  optim::Optimizer& optimizer;
  FrozenShare& frozen;
};

// Collective. Loads the weights and the optimizer's state, and closes the checkpoint's files. Each
// rank must have opened its own share of the checkpoint. Every chunk is read by one rank, which
// sends it to the rank that would now save it, and that rank passes it on to its replicas. So the
// file system's load does not grow with the ranks, whichever strategy wrote the checkpoint. A base
// model is not loaded.
void resume(const comm::World& world, Checkpoint& checkpoint, const Holdings& holdings,
            bool with_average);

}  // namespace headroom::checkpoint
