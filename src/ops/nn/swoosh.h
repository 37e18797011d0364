#pragma once

#include "graph/ir/graph.h"

// The Swoosh activations (Yao et al., 2024): a softplus with a leak.
namespace headroom::ops {

// SwooshR, which is near zero at 0.
graph::Tensor swoosh_right(graph::Tensor x);
// SwooshL, which is shifted to the right so that it is off for most inputs. The result is
// multiplied by the optional `mask`, which is as wide as x.
graph::Tensor swoosh_left(graph::Tensor x, graph::Tensor mask = {});

}  // namespace headroom::ops
