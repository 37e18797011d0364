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
  // For a step.
  double audio_seconds_per_second = 0;
  double planning_seconds = 0;  // To lay one micro-batch out.
  int micro_batches = 0;
};

// Collective. Whole training steps on synthetic utterances, with new lengths in each.
Measurement time_steps(const comm::World& world, train::Config config, int repeats);

struct LossShape {
  bool tdt = true;
  int batch = 32, frames = 200, tokens = 72, hidden = 640, vocabulary = 1024;
};

// The joint network and the loss, forward and backward, with random weights and every cell.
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
};

// Collective. Each collective on fp32, at sizes from 1 KiB up.
Transfers time_collectives(const comm::World& world, const comm::PlacementConfig& config,
                           int64_t most_bytes, int repeats);

double median(std::vector<double> values);

}  // namespace headroom::bench
