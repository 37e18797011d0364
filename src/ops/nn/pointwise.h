#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

using graph::Tensor;
using kernels::Activation;

// A tensor to whose rows a bias is still to be added. The op that does so sums the bias's gradient
// in the pass that writes the tensor's, where a linear layer would have to read it again.
struct Biased {
  Biased(Tensor tensor, graph::Parameter addend = {}) : x(tensor), bias(addend) {}

  Tensor x;
  graph::Parameter bias;
};

// dropout(activation(x)).
Tensor activate(const Biased& x, Activation activation, double dropout = 0);

// scale * dropout(x).
Tensor dropout(Tensor x, double rate, double scale = 1);

// x + scale * dropout(branch).
Tensor residual(Tensor x, const Biased& branch, double dropout = 0, double scale = 1);

// The first half of each row, times the sigmoid of the second.
Tensor glu(Tensor x);

}  // namespace headroom::ops
