#pragma once

#include "base/stopwatch.h"
#include "run/run_folder.h"
#include "train/step/step.h"

namespace headroom::train {

// RUN/ranks.json: what was planned for each rank of the newest launch, and the most that it has
// used. Rank 0 writes it; elsewhere nothing happens.
class RankRecord {
 public:
  // Collective.
  RankRecord(const Learner& learner, const fs::path& run, int64_t last_step);

  // Writes after the first step, and then now and then.
  const std::string& host_of(int rank) const { return hosts_[rank]; }  // On rank 0.

  void add_step(int64_t step, const StepResult& result);
  // Training can do without the file, so a failure leaves the old one.
  void write();
  // Writes it for the last time, to the disk, or throws.
  void finish();

 private:
  struct Use {
    MemoryUse most;
    double busy_seconds = 0;
  };

  std::string text() const;

  const Learner& learner_;
  fs::path path_;
  int64_t first_step_ = 0, step_ = 0, last_step_;
  std::vector<std::string> hosts_;
  std::vector<Use> uses_;
  Stopwatch since_writing_;
  bool is_finished_ = false;
};

}  // namespace headroom::train
