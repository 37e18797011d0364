#pragma once

#include "device/card.h"
#include "plan/links.h"
#include "plan/workload.h"

namespace headroom::plan {

// A rank's share of a typical step.
struct Share {
  std::vector<UtteranceSize> group;
  int64_t groups;
};

struct Pace {
  int recomputed_blocks = 0;  // See Budget.
  double seconds = 0;         // An estimate for all the micro-batches; 0 if a group does not fit.
  int micro_batches = 1;
};

// Recomputation costs a GPU a forward pass, and each further micro-batch costs it a launch of every
// kernel and a trip through all the weights, which it must gather again if they are sharded. This
// finds the quickest way to stay within `limit`.
Pace fastest_pace(const Planner& planner, const optim::Partition& partition, const Card& card,
                  const Links& links, const Share& share, int64_t limit);

}  // namespace headroom::plan
