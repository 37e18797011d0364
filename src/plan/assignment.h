#pragma once

#include <vector>

#include "data/sampling/groups.h"
#include "plan/memory_plan.h"

namespace headroom::plan {

// Returns the indices of each rank's groups, ascending. Groups are assigned in order of falling
// cost, each to the least loaded rank that has room for it. If no rank has room, the group goes to
// the least loaded of the ranks with most memory. A rank may get no group.
std::vector<std::vector<int>> assign_groups(const std::vector<data::Group>& groups,
                                            const MemoryPlan& plan);

// Cuts a step's draws into `groups` groups, and returns the groups of `rank`. If `groups` is 0,
// each utterance is a group of its own.
std::vector<data::Group> share_of(std::vector<data::Draw> draws, int groups, const MemoryPlan& plan,
                                  int rank);

// Returns the number of frames in each rank's share of the step.
std::vector<int64_t> frames_by_rank(std::vector<data::Draw> draws, int groups,
                                    const MemoryPlan& plan);

}  // namespace headroom::plan
