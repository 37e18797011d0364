#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

// GELU, in the exact form with erf (Hendrycks and Gimpel, 2016).
graph::Tensor gelu(graph::Tensor x);

}  // namespace headroom::ops
