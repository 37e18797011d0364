#pragma once

#include <future>

#include "checkpoint/writer.h"
#include "run/incident_log.h"
#include "train/records/run_records.h"
#include "train/setup/launch.h"
#include "train/setup/run_inputs.h"

namespace headroom::train {

// Saves checkpoints, in two stages that each run on a thread: all ranks write their parts, then
// rank 0 gives the folder its name and removes old ones. The steps' votes tell when a stage is
// over, so training waits only for a copy to host memory. Saving and advancing are collective.
class Checkpointer {
 public:
  Checkpointer(const Launch& launch, const RunInputs& inputs, const Learner& learner,
               RunRecords& records, run::IncidentLog& incidents);

  // If the save fails, the run goes on and tries again at a later step, unless it keeps failing. A
  // checkpoint that `is_result` cannot be replaced by a later one, so its failure stops the run.
  void start_saving(const checkpoint::Progress& progress, bool is_result);
  // Returns when the checkpoint is whole, or throws.
  void save(const checkpoint::Progress& progress);

  // Returns when no save is under way.
  void finish() {
    while (stage_ != Stage::kIdle) advance();
  }

  bool is_busy() const;
  // Call it when no rank is busy.
  void advance();

  // On rank 0, between saves: brings RUN/best up to date, and removes what is not to be kept.
  void tidy() const;

  double seconds_since_save() const { return since_save_.seconds(); }
  double last_save_seconds() const { return last_save_seconds_; }

 private:
  enum class Stage { kIdle, kWriting, kPublishing };
  struct Times {
    double stall = 0, write = 0;
  };

  void begin(const checkpoint::Progress& progress, bool in_background);
  void end_stage();
  void abandon(const comm::SharedError& error, bool stops);
  fs::path unfinished() const;
  void publish() const;

  const Launch& launch_;
  const RunInputs& inputs_;
  const Learner& learner_;
  const comm::World& world_;
  RunRecords& records_;
  run::IncidentLog& incidents_;

  int64_t saved_step_;  // -1 for none.
  int64_t saving_step_ = 0;
  // The last healthy step as of the newest save. The newest checkpoint up to that step is never
  // removed.
  int64_t healthy_step_;
  Stage stage_ = Stage::kIdle;
  bool in_background_ = false, is_result_ = false;
  int failures_ = 0;  // The number of consecutive failed saves.
  Times times_;
  Stopwatch since_save_;
  double last_save_seconds_ = 0;
  Memory copy_;
  // Its value is the work's duration in seconds. It is the last member, so that its thread ends
  // before the members that it uses are destroyed.
  std::future<double> work_;
};

}  // namespace headroom::train
