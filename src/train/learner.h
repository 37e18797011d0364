#pragma once

#include "checkpoint/tensor_source.h"
#include "optim/gradient_reducer.h"
#include "plan/memory_plan.h"
#include "train/config.h"
#include "train/recovery.h"

namespace headroom::train {

// A model with its training graph. It holds no values, and needs no device.
struct Blueprint {
  Blueprint(const Config& config, graph::Platform platform, bool has_waveforms = false,
            int64_t guard_bytes = 0);

  plan::MemoryPlan plan(const Config& config, const plan::Workload& workload,
                        std::vector<plan::RankLimits> ranks, int64_t library_bytes = 0) const;

  models::Recognizer model;
  models::SpeechGraph speech;
  plan::Planner planner;
};

// All that one rank holds for training. Constructing it is collective: the ranks connect, agree on
// a memory plan, and allocate what it says.
struct Learner {
  Learner(const comm::World& ranks, const Config& config, const comm::Placement& placement,
          const plan::Workload& workload, int64_t guard_bytes = 0);

  int64_t state_bytes() const { return state->bytes() + optimizer->device_bytes(); }

  comm::World world;
  Blueprint blueprint;
  optim::Buckets buckets;
  std::unique_ptr<comm::Collectives> collectives;
  plan::MemoryPlan plan;
  std::unique_ptr<graph::ModelState> state;
  std::unique_ptr<optim::Optimizer> optimizer;
  checkpoint::FrozenShare frozen;
  std::unique_ptr<optim::GradientReducer> reducer;
  std::unique_ptr<Recovery> recovery;
};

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

}  // namespace headroom::train
