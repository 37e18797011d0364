#pragma once

#include "train/records/checkpointer.h"
#include "train/step/corruption.h"
#include "train/step/divergence.h"

namespace headroom::train {

// Thrown on all ranks at once, to begin again from the newest checkpoint.
struct GoBack {};

// Keeps weights that are corrupt, or that have diverged, out of a run's checkpoints. All of it is
// collective.
class Safeguards {
 public:
  // Construct it once the state is loaded. `corruptions` counts those so far in this launch.
  Safeguards(const Config& config, const fs::path& run, const Learner& learner,
             checkpoint::Progress& progress, Checkpointer& checkpointer, RunRecords& records,
             run::IncidentLog& incidents, int corruptions);

  // Throws GoBack if the state is corrupt. It runs before every save, so each checkpoint is safe to
  // roll back to.
  void verify();
  // After each step. It ends a run that has diverged, and leaves the last healthy checkpoint as the
  // newest. `must_stop` says that the run is about to stop for another reason.
  void stop_if_diverged(const StepResult& result, bool is_last_step, bool must_stop);

 private:
  const fs::path& run_;
  const Learner& learner_;
  const checkpoint::Progress& progress_;
  Checkpointer& checkpointer_;
  RunRecords& records_;
  run::IncidentLog& incidents_;
  int corruptions_;
  CorruptionWatch corruption_;
  DivergenceWatch divergence_;
};

}  // namespace headroom::train
