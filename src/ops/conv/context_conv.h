#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

// ReLU of a convolution over each step and those before it, with zeros before an utterance's first.
// The weight is [width, kernels::kContextGroup, taps].
graph::Tensor context_conv(graph::Tensor x, graph::Parameter weight);

}  // namespace headroom::ops
