#pragma once

#include <span>
#include <string>
#include <vector>

#include "comm/placement.h"
#include "optim/optimizer.h"
#include "selftest/trial.h"

namespace headroom::selftest {

// Returns test cases that together cover every kind of op in these graphs, and little else.
std::vector<const OpCase*> cases_for(std::span<const graph::Graph* const> graphs);

// Collective. On a GPU, it checks those cases and the optimizer, if there is one, against float64.
// A fast path that fails on any rank is turned off on all, and the result has a message for each
// that failed on this rank. A plain kernel that fails is an error with ExitStatus::kFault.
std::vector<std::string> check_at_start(const comm::World& world, const comm::Placement& placement,
                                        std::span<const graph::Graph* const> graphs,
                                        const optim::OptimizerConfig* optimizer);

}  // namespace headroom::selftest
