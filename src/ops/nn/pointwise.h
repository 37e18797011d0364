#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

using graph::Tensor;
using kernels::Activation;

// activation(x + bias). A model leaves the bias to its linear layer, and fuse_bias moves it here.
Tensor activate(Tensor x, Activation activation, graph::Parameter bias = {});

// scale * dropout(x).
Tensor dropout(Tensor x, double rate, double scale = 1);

// x + branch.
Tensor residual(Tensor x, Tensor branch);

// The first half of each row, times the sigmoid of the second half.
Tensor glu(Tensor x);

}  // namespace headroom::ops
