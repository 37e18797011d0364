#pragma once

#include <cstdint>
#include <vector>

#include "bench/scaling.h"

namespace headroom::bench {

// The interconnect's speeds, which are assumed and not measured. The defaults describe nodes of
// eight H100s, with a 400 Gb/s port for each GPU.
struct Links {
  int gpus_per_node = 8;
  // Bus bandwidths in GB/s, as `bench comm` gives them on one node and on several.
  double node_bandwidth = 450, network_bandwidth = 45;
  double latency_microseconds = 10;  // Of one hop.
};

struct ProjectedPoint {
  int ranks;
  double audio_seconds_per_second, efficiency, step_seconds;
  train::StepTimes times;
  double imbalance;                // The costliest rank's frames over the mean.
  double assignment_milliseconds;  // Measured: cutting a step into groups, and assigning them.
  double drawing_milliseconds;     // Measured: drawing its utterances.
};

// Projects weak scaling up to `most_ranks`, from one rank's measured step and the real code that
// samples utterances and assigns them to ranks. Without data, the durations are like LibriSpeech's.
std::vector<ProjectedPoint> project(const Scaling& measured, const train::Config& config,
                                    const Links& links, int most_ranks);

}  // namespace headroom::bench
