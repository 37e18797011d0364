#pragma once

#include "base/ramp.h"
#include "graph/ir/graph.h"

// Tables with a row for each distance that a query can have from a key, ascending.
namespace headroom::ops {

// Transformer-XL's sines and cosines.
graph::Tensor relative_positions(graph::Graph& graph, graph::Axis frames, int width);

// The compact relative position encoding (Yao et al., 2024). Its dropout mask is drawn once
// for each step.
graph::Tensor compact_positions(graph::Graph& graph, graph::Axis frames, int width, Ramp dropout);

}  // namespace headroom::ops
