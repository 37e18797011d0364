#pragma once

#include <atomic>
#include <optional>

#include "base/stopwatch.h"
#include "base/ticker.h"

namespace headroom::cluster {

// Requests a stop when the Slurm job nears its time limit. Only one rank needs a JobClock. Outside
// a Slurm job it does nothing.
class JobClock {
 public:
  explicit JobClock(double margin_seconds);

  // Sets how long a stop would take: the time to finish a step and save a checkpoint.
  void set_stopping_seconds(double seconds) { stopping_seconds_ = seconds; }

 private:
  void check();

  double margin_seconds_;
  std::atomic<double> stopping_seconds_ = 0;
  std::optional<double> end_;  // The job's end, in seconds since 1970.
  std::optional<Stopwatch> since_asked_;
  Stopwatch since_start_;
  std::optional<Ticker> ticker_;
};

}  // namespace headroom::cluster
