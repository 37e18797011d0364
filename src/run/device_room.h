#pragma once

#include "comm/placement.h"
#include "plan/memory_plan.h"

namespace headroom::run {

// The default device limit of a rank on the CPU: three quarters of its share of the host's memory.
// The rest is left for everything but the state and the arena.
int64_t default_cpu_limit(int ranks_on_host);

// A rank's share of its GPU's memory, as the driver counts it now. On a CPU, both fields are 0.
struct DeviceRoom {
  DeviceRoom() = default;
  explicit DeviceRoom(const comm::Placement& placement);

  int64_t free_bytes = 0;
  // The bytes allocated since the GPU was opened. Measure this while headroom holds no buffers of
  // its own, so that it counts only the libraries.
  int64_t library_bytes = 0;
};

// Returns the config's limits for this rank or, where none is set, the memory that is available.
plan::RankLimits limits_of(const comm::World& world, const plan::MemoryConfig& memory,
                           const comm::Placement& placement, const DeviceRoom& room);

}  // namespace headroom::run
