#pragma once

#include <vector>

#include "data/loader/loader.h"
#include "nn/speech_graph.h"
#include "plan/planner.h"

namespace headroom::plan {

using Group = std::vector<const data::Utterance*>;

std::vector<Group> groups_of(const data::Batch& batch);
nn::MicroBatch batch_of(std::span<const Group> groups);

// Micro-batches are filled up to `reserved`. One group alone may go up to `limit`.
struct Budget {
  int64_t reserved, limit;
};

struct PlannedBatch {
  nn::MicroBatch batch;
  graph::Layout layout;
};

struct Packing {
  std::vector<PlannedBatch> batches;
  std::vector<Group> split;  // Groups that did not fit whole, and so lose their shared statistics.
  Group oversize;            // Utterances that do not fit alone. They are in no batch.

  // Null if there is none.
  const PlannedBatch* largest() const;
};

// More micro-batches come first, then recomputation, and splitting a group last.
Packing pack(const Planner& planner, std::span<const Group> groups, Budget budget);

}  // namespace headroom::plan
