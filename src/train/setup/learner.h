#pragma once

#include "checkpoint/resume.h"
#include "checkpoint/weights.h"
#include "optim/gradient_reducer.h"
#include "optim/sharded_weights.h"
#include "plan/memory_plan.h"
#include "run/device_room.h"
#include "run/recovery.h"
#include "train/setup/config.h"

namespace headroom::train {

// What a run knows of its ranks once they have started, and a plan made in advance does not.
struct Measured {
  int64_t library_bytes = 0, communicator_bytes = 0;  // See plan::PlanRequest.
  int node_ranks = plan::Links::kUsualNodeRanks;
};

// A model with its training graph. It holds no values, and needs no device.
struct TrainingGraph {
  TrainingGraph(const Config& config, graph::Platform platform, bool has_waveforms = false,
                int64_t guard_bytes = 0);

  plan::MemoryPlan plan(const Config& config, const plan::Workload& workload,
                        std::vector<plan::RankLimits> ranks, const Card& card = default_card(),
                        const Measured& measured = {}) const;

  optim::Partition partition(optim::StatePlacement placement, int ranks) const {
    return {model->parameters, &network->graph(), placement, ranks};
  }

  std::unique_ptr<const nn::Model> model;
  std::unique_ptr<const nn::Network> network;
  plan::Planner planner;
};

// All that one rank holds for training. Constructing it is collective: the ranks connect, agree on
// a memory plan, and allocate what it says.
struct Learner {
  Learner(const comm::World& ranks, const Config& config, const comm::Placement& placement,
          const plan::Workload& workload, int64_t guard_bytes = 0);

  int64_t state_bytes() const;
  checkpoint::Holdings holdings() { return {partition, mesh, *state, *optimizer, frozen}; }

  comm::World world;
  TrainingGraph training_graph;
  plan::MemoryPlan plan;
  comm::Mesh mesh;
  optim::Partition partition;
  std::unique_ptr<graph::ModelState> state;
  std::unique_ptr<optim::Optimizer> optimizer;
  checkpoint::FrozenShare frozen;
  std::unique_ptr<optim::GradientReducer> reducer;
  std::unique_ptr<optim::ShardedWeights> sharded_weights;  // Null if the weights are whole.
  std::unique_ptr<run::Recovery> recovery;
};

}  // namespace headroom::train
