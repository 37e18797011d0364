#pragma once

#include <optional>

#include "cluster/job_clock.h"
#include "comm/watchdog.h"
#include "io/lease.h"
#include "train/setup/config.h"

namespace headroom::train {

// One start of a run, of the many that it may take. While it lasts, the ranks have the run folder
// to themselves, and a hang or the job's end is noticed. Constructing it is collective, and refuses
// ranks that differ or do not share the folder.
class Launch {
 public:
  Launch(const comm::World& world, const Config& config, const fs::path& run);

  const fs::path& run() const { return run_; }
  const std::string& id() const { return id_; }
  // On rank 0. It is false once the run folder has been removed, or taken over by another launch.
  bool holds_folder() const;
  void require_folder() const;
  // How long it would take to stop, if asked now.
  void set_stopping_seconds(double seconds) {
    if (clock_) clock_->set_stopping_seconds(seconds);
  }

 private:
  struct Scratch {
    fs::path folder;
    ~Scratch();
  };

  fs::path run_;
  std::string id_;
  Scratch board_folder_;
  comm::Watchdog watchdog_;
  std::optional<Lease> lease_;  // On rank 0, like the clock.
  std::optional<cluster::JobClock> clock_;
};

}  // namespace headroom::train
