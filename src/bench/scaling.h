#pragma once

#include <string>
#include <vector>

#include "train/setup/config.h"
#include "train/step/step.h"

namespace headroom::bench {

// 1, 2, 4 and so on, and `most` itself.
std::vector<int> doublings(int most);

struct ScalingPoint {
  bool weak;  // Each rank has batch.seconds; in strong scaling they divide it.
  int ranks;
  double audio_seconds_per_second;
  double efficiency;  // Its throughput for a rank, over that of one rank alone.
  double step_seconds;
  train::StepTimes times;
  int micro_batches;
  bool sharded;
};

struct Scaling {
  std::string device;
  DType type;
  int64_t parameters;
  int threads;
  std::vector<ScalingPoint> points;  // The first is one rank's.
  std::vector<double> durations;     // A sample of the data's; none without data.
};

struct ScalingOptions {
  bool weak = true, strong = true;
  int steps = 7, rounds = 3;
};

// Collective. Trains on the first 1, 2, 4... ranks, with the config's data or synthetic utterances.
// The sizes take turns, round after round, so that a machine's drift touches all alike.
Scaling measure_scaling(const comm::World& world, const train::Recipe& recipe,
                        const ScalingOptions& options);

}  // namespace headroom::bench
