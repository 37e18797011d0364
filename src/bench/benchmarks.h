#pragma once

#include <string>

#include "comm/placement.h"
#include "train/setup/config.h"

namespace headroom::bench {

struct Measurement {
  std::string device;
  DType type;
  double seconds;  // The median of the repeats.
  int64_t peak_bytes;
  // The remaining fields are set only when whole training steps are timed.
  double audio_seconds_per_second = 0;
  double planning_seconds = 0;  // The time to lay out one micro-batch in memory.
  int micro_batches = 0;
};

// Collective. Times whole training steps on synthetic utterances, with new lengths in each step.
Measurement time_steps(const comm::World& world, train::Config config, int repeats);

struct LossShape {
  bool tdt = true;
  int batch = 32, frames = 200, tokens = 72, hidden = 640, vocabulary = 1024;
};

// Times the forward and backward passes of the joint network and the transducer loss, with random
// weights and the full lattice.
Measurement time_loss(const comm::PlacementConfig& config, const LossShape& shape, int repeats);

struct LoaderSpeed {
  int64_t utterances;
  double open_seconds;  // Until the first batch can be drawn.
  double audio_seconds_per_second;
  int64_t peak_resident_bytes;
};

// Opens the config's stores, and loads `steps` shuffled batches on one thread.
LoaderSpeed time_reading(const train::Config& config, int steps);

struct Transfers {
  struct Row {
    std::string collective;
    int64_t bytes;
    double seconds;  // The median of the repeats, each on its slowest rank.
    double bus_bytes_per_second;
  };
  std::string device, library;
  std::vector<Row> rows;
  // What the planner needs, in GB/s at the largest size, or 0 where the job has no such link.
  int node_ranks;
  double node_bandwidth, network_bandwidth;
};

// Collective. Times each collective operation on fp32 data, at sizes from 1 KiB up. If there are
// several nodes of `node_ranks`, it also times those within the nodes, and those between them.
Transfers time_collectives(const comm::World& world, const comm::PlacementConfig& config,
                           int node_ranks, int64_t most_bytes, int repeats);

double median(std::vector<double> values);

}  // namespace headroom::bench
