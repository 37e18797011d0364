#pragma once

#include "graph/ir/graph.h"

namespace headroom::graph {

// Throws a std::logic_error that names the node, unless the graph keeps the rules that programs
// rely on: each tensor is computed once and before it is read, ops declare all their inputs, each
// block's nodes are consecutive, and no two nodes share their random numbers.
void check(const Graph& graph);

}  // namespace headroom::graph
