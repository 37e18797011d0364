#pragma once

#include "graph/runtime/context.h"
#include "kernels/nn/batch_norm.h"
#include "ops/nn/normalization.h"

namespace headroom::ops {

// BatchNorm's arguments and launches, for the ops that have one. Without running statistics, each
// utterance is a group of its own.
class BatchNormLayer {
 public:
  // Declares the parameters. Call save_moments once the node has its result.
  BatchNormLayer(graph::Node& node, graph::Shape shape);
  void save_moments(graph::Node& node);

  Pointer take_sums(Carver& memory, const graph::Sizes& sizes) const;

  kernels::BatchNormForward forward(graph::Context& c, Pointer x, Pointer y) const;
  // It takes its sums from the workspace.
  kernels::BatchNormBackward backward(graph::Context& c, Pointer x, Pointer dy, Pointer dx) const;

 private:
  bool is_running() const { return state_.mean.size > 0; }
  kernels::BatchNorm norm(graph::Context& c, Pointer x) const;

  graph::Shape shape_;
  BatchNormState state_;
  bool frozen_, silu_;
  Tensor moments_;
};

}  // namespace headroom::ops
