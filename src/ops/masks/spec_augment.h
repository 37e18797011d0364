#pragma once

#include "graph/ir/graph.h"
#include "kernels/masks/spec_augment.h"

namespace headroom::ops {

// Takes float features into the model's precision, and masks them.
graph::Tensor spec_augment(graph::Tensor features, kernels::SpecAugmentMasks masks);

}  // namespace headroom::ops
