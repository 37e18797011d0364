#pragma once

#include <optional>

#include "train/setup/config.h"

namespace headroom::bench {

// The most that the device was seen to do: in a large matrix product, and in a large copy.
struct Ceilings {
  double flops_per_second, bytes_per_second;
};

// All uses of one kind of op in one pass, as a mean over the steps.
struct OpTime {
  std::string name;
  double calls = 0, seconds = 0;
  double flops = 0;          // Of its matrix products.
  double bytes = 0;          // Of its arguments and results, each moved once.
  double floor_seconds = 0;  // What the ceilings allow for those.
};

struct OpTimes {
  Ceilings ceilings;
  std::vector<OpTime> ops;              // The furthest above its floor first.
  std::optional<double> product_share;  // Of a step's time. Only a CPU can tell.
};

// On one rank. It waits for the device after each op, so on a GPU the sum is more than a step.
OpTimes time_ops(const comm::World& world, train::Config config, int repeats);

}  // namespace headroom::bench
