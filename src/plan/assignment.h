#pragma once

#include <vector>

#include "data/sampling/groups.h"
#include "plan/memory_plan.h"

namespace headroom::plan {

// Each rank's group indices, ascending. The costliest group goes first, to the least loaded of the
// ranks that have room for it or, if none has, of those with most memory. A rank may get none.
std::vector<std::vector<int>> assign_groups(const std::vector<data::Group>& groups,
                                            const MemoryPlan& plan);

// One rank's part of a step that is cut into so many groups; with 0, each utterance stands alone.
std::vector<data::Group> share_of(std::vector<data::Draw> draws, int groups, const MemoryPlan& plan,
                                  int rank);

// The frames of every rank's part.
std::vector<int64_t> frames_by_rank(std::vector<data::Draw> draws, int groups,
                                    const MemoryPlan& plan);

}  // namespace headroom::plan
