#pragma once

#include <span>

#include "graph/passes/rewriter.h"

namespace headroom::ops {

// The passes that fuse ops, in the order in which they run.
std::span<const graph::GraphPass> fusions();

}  // namespace headroom::ops
