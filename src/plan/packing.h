#pragma once

#include <vector>

#include "data/loader/loader.h"
#include "nn/micro_batch.h"
#include "plan/planner.h"

namespace headroom::plan {

using Group = std::vector<const data::Utterance*>;

std::vector<Group> groups_of(const data::Batch& batch);
nn::MicroBatch batch_of(std::span<const Group> groups);

// Arena sizes in bytes. Micro-batches are filled up to `reserved`, but a micro-batch with a single
// group may use up to `limit`.
struct Budget {
  int64_t reserved, limit;
  int recomputed_blocks = 0;  // A micro-batch may recompute so many, to have room for more groups.
};

struct PlannedBatch {
  nn::MicroBatch batch;
  graph::Layout layout;
};

struct Packing {
  std::vector<PlannedBatch> batches;
  std::vector<Group> split;  // Groups that did not fit whole, and so lose their shared statistics.
  Group oversize;            // Utterances that do not fit alone. They are in no batch.

  // The micro-batch that needs most memory, or null if there are no micro-batches.
  const PlannedBatch* largest() const;
};

// Packs the groups into micro-batches within the budget. A group that does not fit
// that way recomputes more blocks, and is split only as a last resort.
Packing pack(const Planner& planner, std::span<const Group> groups, Budget budget);

}  // namespace headroom::plan
