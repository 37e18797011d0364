#pragma once

#include <string>

#include "graph/ir/graph.h"

namespace headroom::graph {

// The graph as text for people: a line for each axis, input and node. `parameters` has the names of
// its weights.
std::string to_text(const Graph& graph, const ParameterSet& parameters);

}  // namespace headroom::graph
