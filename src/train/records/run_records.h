#pragma once

#include <optional>

#include "infer/score.h"
#include "run/run_folder.h"
#include "train/records/best_model.h"
#include "train/records/tensorboard.h"
#include "train/step/step.h"

namespace headroom::train {

// The run folder's files that have a line for a step. Rank 0 writes them; elsewhere nothing
// happens.
class RunRecords {
 public:
  // Drops the lines beyond `last_step`, which the run is about to repeat: all of them for -1.
  RunRecords(const comm::World& world, const fs::path& run, int64_t last_step, bool with_batches,
             std::vector<std::string> metric_names);

  // The highest step that the files had, including dropped lines. It is 0 on ranks other than 0.
  int64_t furthest_step() const { return metrics_ ? metrics_->furthest_step() : 0; }
  int64_t newest_validation() const { return validations_ ? validations_->newest_step() : 0; }

  // On rank 0.
  const BestModel& best() const { return *best_; }

  void add_step(int64_t step, const StepResult& result, double learning_rate, double seconds);
  // Collective.
  void add_batch(int64_t step, const data::Batch& batch);
  // Pre-training has no `normalize`.
  void add_validation(int64_t step, const infer::SetScores& scores, uint64_t data_fingerprint,
                      std::optional<scoring::Normalize> normalize);
  void add_samples(int64_t step, const Json& lists, scoring::Normalize normalize);
  void add_save(const Json& record);

  // A checkpoint may appear only once the lines up to its step are safe: flush(), then sync(),
  // which any thread may call.
  void flush();
  void sync() const;
  // At the run's end: throws unless all of them are on the disk, TensorBoard's copy too.
  void finish(int64_t last_step);

 private:
  void add_metrics(const nn::Metrics& metrics, Json& record) const;

  comm::World world_;
  std::vector<std::string> metric_names_;  // The model's.
  std::optional<run::RecordFile> metrics_, validations_, samples_, saves_, batches_;
  std::unique_ptr<BestModel> best_;
  std::optional<TensorBoard> tensorboard_;
};

}  // namespace headroom::train
