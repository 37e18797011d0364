#pragma once

#include <optional>

#include "optim/sharded_weights.h"

namespace headroom::optim {

// A model's state of zeros, on which one rank can run passes without the others: to load kernels,
// or to time or count them. It is no larger than the real state of that partition.
class StandInState {
 public:
  StandInState(Device& device, DType type, const Partition& partition)
      : state_(device, partition.shape(type, 0)) {
    if (partition.placement.shards_weights()) lender_.emplace(state_, partition, alone_);
  }

  graph::ModelState& operator*() { return state_; }

 private:
  comm::Mesh alone_;
  graph::ModelState state_;
  std::optional<ShardedWeights> lender_;
};

}  // namespace headroom::optim
