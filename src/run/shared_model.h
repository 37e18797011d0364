#pragma once

#include "comm/placement.h"
#include "optim/sharded_weights.h"
#include "plan/config.h"

namespace headroom::run {

// Thrown on a rank that works by itself (World::only_self), when it needs the launch's other ranks.
struct NeedsAllRanks {};

// Collective. Whether whole copies of the weights would leave any rank too little room. `reserved`
// is what else the device must hold.
bool needs_sharding(const comm::World& world, const comm::Placement& placement,
                    const plan::MemoryConfig& memory, const graph::ParameterSet& parameters,
                    int64_t reserved);

// A model outside training. Either rank 0 runs it, and any other ranks only hold slices of its
// weights and lend them to rank 0; or it is `replicated`, and each rank runs a copy.
class SharedModel {
 public:
  // Collective. Refuses a model that leaves no room for activations.
  SharedModel(const comm::World& world, const comm::Placement& placement,
              const plan::MemoryConfig& memory, const graph::ParameterSet& parameters,
              const graph::Graph& graph, bool backward, bool replicated = false,
              int64_t reserved = 0);

  graph::ModelState& state() const { return *state_; }
  int64_t arena_limit() const { return arena_limit_; }

  // Collective. Like World::on_leader, for work that executes the graph.
  void on_leader(const std::function<void()>& work) const;

 private:
  comm::World world_, sharers_;
  optim::Partition partition_;
  comm::Mesh mesh_;
  int64_t arena_limit_ = 0;
  std::unique_ptr<graph::ModelState> state_;
  std::unique_ptr<optim::ShardedWeights> lender_;  // Null on one rank.
};

}  // namespace headroom::run
