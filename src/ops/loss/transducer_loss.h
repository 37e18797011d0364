#pragma once

#include <algorithm>
#include <vector>

#include "graph/ir/graph.h"

namespace headroom::ops {

// Each frame of a pruned lattice has a window of steps, and paths stay within the windows.
struct Windows {
  graph::Tensor starts;  // Integers on the frames' axis.
  int range = 0;         // The steps that a window is asked to have; 0 for all.

  // The steps in each window. This exceeds `range` if a path could not otherwise reach the last
  // step.
  int64_t steps(int64_t frames, int64_t all_steps) const {
    if (range == 0) return all_steps;
    return std::min(std::max<int64_t>(range, (all_steps - 2) / frames + 2), all_steps);
  }
  // The axis of the lattices' cells.
  graph::Axis cells(const graph::Tensor& encoder, const graph::Tensor& predictor) const;
};

// The case in selftest::override_cases() for the joint network's hand-written kernels.
inline constexpr const char* kFusedJointCase = "joint network";

struct TransducerOptions {
  int blank = 0;
  std::vector<int> durations;  // TDT's; none for RNN-T.
  kernels::Activation activation = kernels::Activation::kRelu;
  double dropout = 0;
  double sigma = 0;     // It is subtracted from every TDT arc's log-probability.
  double omega = 0;     // The share of utterances for which TDT gives way to plain RNN-T.
  double fastemit = 0;  // Changes only the gradient.
  double clamp = 0;     // If positive, it limits each token logit's gradient.
  Windows windows;
};

// The joint network and the transducer's negative log-likelihood, fused:
//   logits(t, u) = weight dropout(activation(encoder[t] + predictor[u])) + bias
//   encoder    [frames, hidden]
//   predictor  [steps, hidden]
//   history    integers [steps]: for each utterance the blank, then its labels
//   weight     [tokens + durations, hidden]
//   result     wide [utterances]; infinite, with a zero gradient, where no path exists
// Both passes walk the lattice in tiles, so the frames x steps x tokens tensor never exists.
graph::Tensor transducer_loss(graph::Tensor encoder, graph::Tensor predictor, graph::Tensor history,
                              graph::Parameter weight, graph::Parameter bias,
                              const TransducerOptions& options);

}  // namespace headroom::ops
