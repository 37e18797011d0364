#pragma once

#include <functional>

#include "plan/memory_plan.h"
#include "plan/pace.h"

namespace headroom::plan {

optim::Partition partition_for(const PlanRequest& request, optim::StatePlacement placement);

// A rank's state, its margin, and the limit that they leave for its arena.
RankPlan state_of(const PlanRequest& request, const optim::Partition& partition, RankLimits limits);

// The allowed placement that needs least device memory.
optim::StatePlacement roomiest_placement(const PlanRequest& request);

// An estimate for a GPU.
double update_seconds(const PlanRequest& request, const optim::Partition& partition);

// What a step asks of the ranks.
struct Demands {
  RankLimits smallest, largest;
  graph::BatchShape typical_group, hard_group;  // The latter needs to fit only the largest rank.
  graph::BatchShape whole_share;                // All of a rank's share, in one micro-batch.
  Share share;
  std::function<bool(const optim::Partition&)> fits_host;
};

struct Strategy {
  optim::StatePlacement placement;
  std::string description;
};

// Shards the optimizer's state before a group of utterances must recompute blocks. If that is not
// enough, it offloads the state or shards the weights, and at last does both. Where there is a
// choice, also of the group's size, the shorter estimated step decides.
Strategy choose_strategy(const PlanRequest& request, const Demands& demands);

}  // namespace headroom::plan
