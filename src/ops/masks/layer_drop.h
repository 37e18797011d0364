#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

// LayerDrop (Fan et al., 2020): the layer's output or, on this share of the steps, its input.
graph::Tensor layer_drop(graph::Tensor input, graph::Tensor output, double rate);

}  // namespace headroom::ops
