#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "comm/placement.h"
#include "graph/ir/graph.h"
#include "optim/optimizer.h"

namespace headroom::run {

// Collective. Tries the ops of these graphs, and the optimizer unless it is null, before a card is
// trusted with them. It returns a sentence for each fast path that it had to turn off. Commands
// pass selftest::check_at_start, which knows every model's ops and so lies above this folder.
using CardCheck = std::function<std::vector<std::string>(const comm::World&, const comm::Placement&,
                                                         std::span<const graph::Graph* const>,
                                                         const optim::OptimizerConfig*)>;

}  // namespace headroom::run
