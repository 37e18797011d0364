#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

using graph::Parameter;
using graph::Tensor;

inline constexpr float kLayerNormEpsilon = 1e-5F;

Tensor layer_norm(Tensor x, Parameter weight, Parameter bias);

// For the pass fuse_residual_norm: adds one node that does the work of these two.
void add_residual_and_norm(const graph::Node& residual, const graph::Node& norm);

struct BatchNormState {
  Parameter weight, bias;
  graph::Statistic mean, variance;
  float epsilon = 1e-5F;
};

// Normalises each channel over the frames of a group or, if it or its weight is frozen, by the
// running statistics.
Tensor batch_norm(Tensor x, const BatchNormState& state, bool frozen);

// Normalises each channel over the frames of its utterance.
Tensor instance_norm(Tensor x, Parameter weight, Parameter bias);

}  // namespace headroom::ops
