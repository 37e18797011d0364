#pragma once

#include "cluster/stragglers.h"
#include "data/loader/loader.h"
#include "train/setup/learner.h"
#include "train/step/drills.h"

namespace headroom::train {

// News that rides on the step's vote, and so reaches all ranks at no cost. Each is true if it is on
// any rank.
struct Notices {
  bool incidents = false;  // Some are yet to be written.
  bool save = false;
  bool saving = false;  // A checkpoint's thread is at work.
  bool pause = false;
};

// Where a step's time went, as means over the ranks. Communication is the part that computing did
// not hide, even on the slowest rank; waiting is for that rank.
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
  bool updated = false;  // Not if every utterance was skipped, or a rank stopped the run.
  bool stopped = false;
  bool met_non_finite = false;  // Beyond an overflow that a lower loss scale mended.
  double loss = 0, gradient_norm = 0;
  double loss_scale = 0;                     // At which the step passed; 0 unless it is in fp16.
  std::vector<cluster::RankTiming> timings;  // By rank.
  std::vector<MemoryUse> memory;             // By rank.
  StepTimes times;                           // With this rank's own for the update.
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

// Of what is drawn once for a whole step. A replay must draw the same.
inline RandomKey step_key(uint64_t seed, int64_t step) {
  return root_key(seed, RandomPurpose::kStep).derive(step);
}

// A step as a transaction. Each rank runs its micro-batches, posts the step's collectives whether
// or not it failed, and votes. Then all either commit the update, or replay from zeroed gradients.
StepResult run_step(Learner& learner, const StepRequest& request, const data::Batch& batch,
                    Drills& drills, const run::IncidentSink& report);

}  // namespace headroom::train
