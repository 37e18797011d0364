#pragma once

#include "comm/placement.h"
#include "plan/memory_plan.h"

namespace headroom::run {

// A CPU's state and arena leave a quarter of its share of the host for everything else.
int64_t default_cpu_limit(int ranks_on_host);

// A rank's share of its GPU's memory, as the driver counts it now. On a CPU, both are 0.
struct DeviceRoom {
  DeviceRoom() = default;
  explicit DeviceRoom(const comm::Placement& placement);

  int64_t free_bytes = 0;
  int64_t library_bytes = 0;  // Taken since the GPU was opened. Measure it while holding none.
};

// What a rank may use: the config's limits, or else what is there.
plan::RankLimits limits_of(const comm::World& world, const plan::MemoryConfig& memory,
                           const comm::Placement& placement, const DeviceRoom& room);

}  // namespace headroom::run
