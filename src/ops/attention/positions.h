#pragma once

#include "graph/ir/graph.h"
#include "graph/ir/ramp.h"

// Tables with a row for each distance that a query can have from a key, ascending.
namespace headroom::ops {

// Transformer-XL's sines and cosines.
graph::Tensor relative_positions(graph::Graph& graph, graph::Axis frames, int width);

// Zipformer's. The dropout is drawn once a step.
graph::Tensor compact_positions(graph::Graph& graph, graph::Axis frames, int width, Ramp dropout);

}  // namespace headroom::ops
