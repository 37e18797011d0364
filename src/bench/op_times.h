#pragma once

#include <optional>

#include "train/setup/config.h"

namespace headroom::bench {

// The device's measured peak rates, from one large matrix product and one large copy.
struct Ceilings {
  double flops_per_second, bytes_per_second;
};

// All uses of one kind of op in one pass, as a mean over the steps.
struct OpTime {
  std::string name;
  double calls = 0, seconds = 0;
  double flops = 0;          // The FLOPs of its matrix products.
  double bytes = 0;          // The size of its arguments and results, counted once each.
  double floor_seconds = 0;  // The least time that the ceilings allow for this work.
};

struct OpTimes {
  Ceilings ceilings;
  std::vector<OpTime> ops;  // Sorted by the time above the floor, largest first.
  // The share of a step's time in matrix products. It can be measured only on a CPU.
  std::optional<double> product_share;
};

// Times each op, on one rank. It waits for the device after each op, so on a GPU the times add up
// to more than a real step takes.
OpTimes time_ops(const comm::World& world, train::Config config, int repeats);

}  // namespace headroom::bench
