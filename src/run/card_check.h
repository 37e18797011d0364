#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "comm/placement.h"
#include "graph/ir/graph.h"
#include "optim/optimizer.h"

namespace headroom::run {

// Collective. Tests the ops of these graphs, and the optimizer unless it is null, on the device
// before the run relies on it. Returns a message for each fast path that it had to turn off.
// Commands pass in selftest::check_at_start, which this folder cannot call directly because it
// depends on every model's ops.
using CardCheck = std::function<std::vector<std::string>(const comm::World&, const comm::Placement&,
                                                         std::span<const graph::Graph* const>,
                                                         const optim::OptimizerConfig*)>;

}  // namespace headroom::run
