#pragma once

#include <string>
#include <vector>

#include "formats/schema.h"
#include "graph/runtime/execution.h"
#include "nn/network.h"
#include "train/setup/drill_config.h"

namespace headroom::train {

// Rehearses faults through the real error paths. Each drill fires once in a run; one that is listed
// again fires in the step's next attempt.
class Drills {
 public:
  Drills() = default;
  // A file in `folder` records each drill that has fired, so that a resumed run does not repeat it.
  Drills(const DrillConfig& config, int rank, int ranks, bool shards_weights, fs::path folder);

  // Call this before a step. `weight` points to a master weight that this rank's optimizer updates,
  // and is null if it has none.
  void before(int64_t step, Device& device, Pointer weight);
  // Before each of a round's collectives, if the weights are sharded.
  void before_collective(int64_t step, Device& device, int collective, bool is_last);
  // After each instruction of a step's last micro-batch on this rank.
  void after(int64_t step, const graph::Execution& execution, int instruction,
             const nn::MicroBatch& batch);
  // After each instruction of any of its micro-batches.
  void keep_poisoned(int64_t step, const graph::Execution& execution, int instruction,
                     const nn::MicroBatch& batch) const;

 private:
  enum class Fault { kOom, kNan, kHang, kKill, kCorrupt };
  struct Drill {
    Fault fault;
    int64_t step;
    int instruction;  // -1 for the middle of the backward pass.
    std::string marker;
    bool is_collective;  // `instruction` then counts collectives.
  };
  // An injected NaN recurs whenever its utterance is computed again, as a real one would.
  struct Poison {
    int64_t step = 0;
    const data::Utterance* utterance = nullptr;
    int node = 0;
    graph::Instruction::Kind kind{};
  };

  Drill fire(std::vector<Drill>::iterator due);

  fs::path folder_;
  std::vector<Drill> waiting_;
  Poison poison_;
};

}  // namespace headroom::train
