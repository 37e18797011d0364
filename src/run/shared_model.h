#pragma once

#include "comm/placement.h"
#include "optim/sharded_weights.h"
#include "plan/config.h"

namespace headroom::run {

// Thrown on a rank that works by itself (World::only_self), when it needs the launch's other ranks.
struct NeedsAllRanks {};

// A model that rank 0 runs, outside training. Any other ranks only hold slices of its weights, and
// lend them to rank 0.
class SharedModel {
 public:
  // Collective. Refuses a model that leaves no room for activations.
  SharedModel(const comm::World& world, const comm::Placement& placement,
              const plan::MemoryConfig& memory, const graph::ParameterSet& parameters,
              const graph::Graph& graph, bool backward);

  graph::ModelState& state() const { return *state_; }
  int64_t arena_limit() const { return arena_limit_; }

  // Collective. Like World::on_leader, for work that executes the graph.
  void on_leader(const std::function<void()>& work) const;

 private:
  comm::World world_;
  optim::Partition partition_;
  comm::Mesh mesh_;
  int64_t arena_limit_ = 0;
  std::unique_ptr<graph::ModelState> state_;
  std::unique_ptr<optim::ShardedWeights> lender_;  // Null on one rank.
};

}  // namespace headroom::run
