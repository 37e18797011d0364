#pragma once

#include <string>
#include <vector>

#include "train/setup/config.h"
#include "train/step/step.h"

namespace headroom::bench {

// 1, 2, 4 and so on, and `most` itself.
std::vector<int> doublings(int most);

// The config in which each of these ranks has the whole of this one's batch.
train::Config weakly_scaled(train::Config config, int ranks);

struct ScalingPoint {
  bool weak;  // In weak scaling each rank gets batch.seconds. In strong scaling they share it.
  int ranks;
  double audio_seconds_per_second;
  double efficiency;  // The throughput per rank, relative to that of the first point.
  double step_seconds;
  train::StepTimes times;
  int micro_batches;
  optim::StatePlacement placement;
};

struct Scaling {
  std::string device;
  int64_t parameters;
  int threads;
  std::vector<ScalingPoint> points;  // The first point is for the fewest ranks that fit.
  graph::Platform platform;
  plan::RankLimits limits;
  const Card* card;
  // A sample of the data's utterance durations. It is empty without data.
  std::vector<double> durations;
};

struct ScalingOptions {
  bool weak = true, strong = true;
  int steps = 7, rounds = 3;
};

// Collective. Trains on the first 1, 2, 4... ranks, with the config's data or synthetic utterances.
// The rank counts are interleaved over several rounds, so that a drift in the machine's speed
// affects them all equally. It leaves out the counts that cannot hold the model.
Scaling measure_scaling(const comm::World& world, const train::Recipe& recipe,
                        const ScalingOptions& options);

}  // namespace headroom::bench
