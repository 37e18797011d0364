#pragma once

#include "ops/loss/transducer_loss.h"

namespace headroom::ops {

struct SimpleLossOptions {
  int blank = 0;
  double predictor_share = 0;  // Of each arc's log-probability, from the predictor alone.
  int range = 0;               // Of the windows.
};

struct SimpleLoss {
  graph::Tensor losses;  // wide [utterances]
  Windows windows;       // Where its paths are, for transducer_loss. No gradient passes them.
};

// RNN-T with logits(t, u) = encoder[t] + predictor[u], which needs no joint network.
//   encoder    [frames, tokens]
//   predictor  [steps, tokens]
//   history    integers [steps]: for each utterance the blank, then its labels
SimpleLoss simple_loss(graph::Tensor encoder, graph::Tensor predictor, graph::Tensor history,
                       const SimpleLossOptions& options);

}  // namespace headroom::ops
