#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

// CR-CTC's consistency loss (Yao et al., 2025), in nats, for a graph with two views. A view's loss
// is the sum over its frames of KL(the other view's softmax || its own). The other view is a fixed
// target, and gets no gradient from it.
//   logits  [frames, outputs]
//   result  wide [utterances]: one for each view
graph::Tensor consistency_loss(graph::Tensor logits);

}  // namespace headroom::ops
