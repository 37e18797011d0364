#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

// dropout(GELU(x)), in the exact form with erf (Hendrycks and Gimpel, 2016).
graph::Tensor gelu(graph::Tensor x, double dropout = 0);

}  // namespace headroom::ops
