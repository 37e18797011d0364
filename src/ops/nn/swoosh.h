#pragma once

#include "graph/ir/graph.h"

// The Swoosh activations (Yao et al., 2024): a softplus with a leak.
namespace headroom::ops {

// Near zero at 0.
graph::Tensor swoosh_right(graph::Tensor x);
// Shifted so as to be normally off. The result is multiplied by any `mask`, as wide as x.
graph::Tensor swoosh_left(graph::Tensor x, graph::Tensor mask = {});

}  // namespace headroom::ops
