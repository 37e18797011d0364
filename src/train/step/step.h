#pragma once

#include "cluster/stragglers.h"
#include "data/loader/loader.h"
#include "train/setup/learner.h"
#include "train/step/drills.h"

namespace headroom::train {

// Flags that are sent with the step's vote, and so reach all ranks at no extra cost. Each is true
// if it is true on any rank.
struct Notices {
  bool incidents = false;  // Some incidents are yet to be written.
  bool save = false;
  bool saving = false;  // A checkpoint's thread is at work.
  bool pause = false;
};

// Where a step's time went, as means over the ranks. Communication counts only the part that did
// not overlap with computation, even on the slowest rank. Waiting is the time spent waiting for
// that rank.
struct StepTimes {
  double compute = 0, communication = 0, loading = 0, waiting = 0;
};

struct StepTotals {
  int64_t utterances = 0;
  double audio_seconds = 0, skipped_seconds = 0;
  nn::Metrics metrics;
  Notices notices;
  // The largest over the ranks.
  int micro_batches = 0;
  int64_t planned_bytes = 0, peak_bytes = 0, resident_bytes = 0, driver_bytes = 0;
};

// docs/formats.md says what each counts. Only the last two are measured.
struct MemoryUse {
  int64_t planned_bytes = 0, peak_bytes = 0, resident_bytes = 0, driver_bytes = 0;
};

// What all ranks agree has happened in a step.
struct StepResult : StepTotals {
  bool updated = false;  // False if every utterance was skipped, or a rank stopped the run.
  bool stopped = false;
  bool met_non_finite = false;  // An overflow that a lower loss scale fixed does not count.
  double loss = 0, gradient_norm = 0;
  double loss_scale = 0;                     // At which the step passed; 0 unless it is in fp16.
  std::vector<cluster::RankTiming> timings;  // By rank, on rank 0 only.
  std::vector<MemoryUse> memory;             // Likewise.
  StepTimes times;                           // The update's time is this rank's own.
};

struct StepRequest {
  int64_t step;
  uint64_t seed;
  double learning_rate;
  bool wants_stop = false;
  double lost_seconds = 0;  // Of this rank's audio, before it could be loaded.
  double loading_seconds = 0;
  std::function<Notices()> notices;  // Asked just before each vote.
};

// The key for random draws that hold for a whole step. A replay must use the same key.
inline RandomKey step_key(uint64_t seed, int64_t step) {
  return root_key(seed, RandomPurpose::kStep).derive(step);
}

// A step as a transaction. Each rank runs its micro-batches, posts the step's collectives whether
// or not it failed, and votes. Then all either commit the update, or replay from zeroed gradients.
StepResult run_step(Learner& learner, const StepRequest& request, const data::Batch& batch,
                    Drills& drills, const run::IncidentSink& report);

}  // namespace headroom::train
