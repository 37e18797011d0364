#pragma once

#include "comm/collectives.h"

namespace headroom::comm {

// A job's ranks as a grid. The ranks of a group divide some state between them, and every group
// holds a copy of it. The ranks that hold the same part in the different groups are replicas.
struct Mesh {
  // One rank alone.
  Mesh() = default;
  // Collective. `group_size` must divide the ranks. It takes over `collectives`, which must join
  // all of `world`, or replaces them with two smaller ones.
  Mesh(const World& world, int group_size, Device& device,
       std::unique_ptr<Collectives> collectives);

  // The seats number the ranks host by host. A group is a run of consecutive seats.
  World seats, group = World::only_self(), replicas = World::only_self();
  std::unique_ptr<Collectives> within = no_collectives(), across = no_collectives();
};

}  // namespace headroom::comm
