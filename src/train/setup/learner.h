#pragma once

#include "checkpoint/weights.h"
#include "optim/gradient_reducer.h"
#include "plan/memory_plan.h"
#include "run/device_room.h"
#include "run/recovery.h"
#include "train/setup/config.h"

namespace headroom::train {

// A model with its training graph. It holds no values, and needs no device.
struct TrainingGraph {
  TrainingGraph(const Config& config, graph::Platform platform, bool has_waveforms = false,
                int64_t guard_bytes = 0);

  plan::MemoryPlan plan(const Config& config, const plan::Workload& workload,
                        std::vector<plan::RankLimits> ranks, int64_t library_bytes = 0,
                        const Card& card = default_card()) const;

  std::unique_ptr<const nn::Model> model;
  std::unique_ptr<const nn::Network> network;
  plan::Planner planner;
};

// All that one rank holds for training. Constructing it is collective: the ranks connect, agree on
// a memory plan, and allocate what it says.
struct Learner {
  Learner(const comm::World& ranks, const Config& config, const comm::Placement& placement,
          const plan::Workload& workload, int64_t guard_bytes = 0);

  int64_t state_bytes() const { return state->bytes() + optimizer->device_bytes(); }

  comm::World world;
  TrainingGraph training_graph;
  optim::Buckets buckets;
  std::unique_ptr<comm::Collectives> collectives;
  plan::MemoryPlan plan;
  std::unique_ptr<graph::ModelState> state;
  std::unique_ptr<optim::Optimizer> optimizer;
  checkpoint::FrozenShare frozen;
  std::unique_ptr<optim::GradientReducer> reducer;
  std::unique_ptr<run::Recovery> recovery;
};

}  // namespace headroom::train
