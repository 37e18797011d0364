#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

// An output layer, x weight^T, and each utterance's summed cross-entropy: wide [utterances]. A row
// predicts the next of the `ids`, and an utterance's last row predicts `end`. Rows whose own id is
// `end` are padding. `smoothing` moves that share of the target to the whole vocabulary.
//
// Both passes compute the logits a slab of the vocabulary at a time, within the platform's tile.
graph::Tensor next_token_loss(graph::Tensor x, graph::Parameter weight, graph::Tensor ids, int end,
                              double smoothing = 0);

}  // namespace headroom::ops
