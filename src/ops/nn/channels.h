#pragma once

#include "graph/ir/graph.h"

// Ops that take a tensor's channels apart, or put them together.
namespace headroom::ops {

using graph::Tensor;

// The first `width` channels of x, with zeros for those that it lacks.
Tensor with_width(Tensor x, int width);

// The channels of x, and then those of `wider` that x lacks.
Tensor widened_by(Tensor x, Tensor wider);

// Where `thirds` is (s, v, y): v * tanh(s), and x * y.
Tensor tanh_gate(Tensor thirds);
Tensor times_last_third(Tensor x, Tensor thirds);

}  // namespace headroom::ops
