#pragma once

#include <functional>
#include <optional>

#include "graph/runtime/arena.h"
#include "plan/config.h"
#include "plan/packing.h"
#include "run/incident.h"

namespace headroom::run {

// Work for one rank, from which failed utterances can be taken out.
struct Work {
  std::vector<plan::Group> groups;
  double skipped_seconds = 0;

  void skip(const plan::Group& utterances);
};

// Returns the incident for a group that does not fit in the arena. `what` names the group in the
// message.
Incident too_large(const plan::Planner& planner, const plan::Group& group, std::string action,
                   std::string_view what);

// Returns the incident for an allocation that failed while the rank only served its group with
// weights, and that passed when it was tried again.
inline Incident while_exchanging(const std::string& shortage) {
  return {"oom", "retried", shortage + ", while exchanging weights"};
}

// Packs work into a rank's arena. If memory runs out all the same, it shrinks the arena and
// retries: first with whole groups, which changes no result; then with split groups; and finally it
// skips the micro-batch that still fails. The arena grows back later. A PerhapsOutOfMemory never
// causes audio to be skipped: if shrinking does not help, it becomes an error.
class Recovery {
 public:
  enum class Outcome { kDone, kAgain, kStop };

  Recovery(Device& device, plan::Budget budget, plan::MemoryConfig::OnOom policy);

  graph::Arena& arena() { return arena_; }
  const plan::Budget& budget() const { return budget_; }
  bool stops_at_oom() const { return policy_ == plan::MemoryConfig::OnOom::kStop; }

  // Call it before the first attempt at new work.
  void begin();

  // Packs the work into `packing`, and calls `compute` for each micro-batch. An allocation that
  // fails, on the device or on the host, ends the attempt and is reported.
  using Compute = std::function<void(const plan::PlannedBatch&, bool is_last)>;
  Outcome attempt(const plan::Planner& planner, Work& work, plan::Packing& packing,
                  const Compute& compute, const IncidentSink& report);

 private:
  void prepare(const plan::Planner& planner, const Work& work, plan::Packing& packing,
               const IncidentSink& report);
  Outcome recover(const plan::Planner& planner, Work& work, const plan::PlannedBatch* failed,
                  Incident incident, bool is_certain, const IncidentSink& report);
  bool shrink(const plan::Planner& planner, const Work& work, int64_t failed_bytes);
  bool is_reduced() const {
    return budget_.limit < full_.limit || budget_.reserved < full_.reserved;
  }

  graph::Arena arena_;
  plan::Budget full_, budget_;
  plan::MemoryConfig::OnOom policy_;
  bool failed_ = false, tried_whole_groups_ = false, tried_single_utterances_ = false;
  // `calm_` counts calls of begin() since the last failure. The arena tries to grow back once that
  // count exceeds `patience_`.
  int64_t calm_ = 0, patience_;
};

}  // namespace headroom::run
