#pragma once

#include "ops/loss/transducer_loss.h"

namespace headroom::ops {

struct SimpleLossOptions {
  int blank = 0;
  // The share of each arc's log-probability that comes from the predictor alone.
  double predictor_share = 0;
  int range = 0;  // The number of steps in a pruning window.
};

struct SimpleLoss {
  graph::Tensor losses;  // wide [utterances]
  Windows windows;       // The pruning windows for transducer_loss. They have no gradient.
};

// RNN-T with logits(t, u) = encoder[t] + predictor[u], which needs no joint network.
//   encoder    [frames, tokens]
//   predictor  [steps, tokens]
//   history    integers [steps]: for each utterance the blank, then its labels
SimpleLoss simple_loss(graph::Tensor encoder, graph::Tensor predictor, graph::Tensor history,
                       const SimpleLossOptions& options);

}  // namespace headroom::ops
