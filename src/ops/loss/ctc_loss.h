#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

// CTC's negative log-likelihood (Graves et al., 2006), in nats.
//   logits   [frames, outputs]
//   history  integers: for each utterance the blank, then its labels, of which there may be none
//   result   wide [utterances]; infinite, with a zero gradient, where no alignment exists
graph::Tensor ctc_loss(graph::Tensor logits, graph::Tensor history, int blank);

}  // namespace headroom::ops
