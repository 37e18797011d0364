#pragma once

#include "graph/ir/graph.h"

// Product quantisation by Gumbel-softmax. Scores are [frames, codebooks * entries].
namespace headroom::ops {

graph::Tensor add_gumbel_noise(graph::Tensor scores);

// Integers [frames, codebooks]: each codebook's best entry.
graph::Tensor choose_codes(graph::Tensor scores, int codebooks);

// Each codebook's softmax(scores / temperature), with a float temperature for each utterance.
// With `codes` the result is their one-hot form, but the gradient is still the softmax's.
graph::Tensor code_weights(graph::Tensor scores, int codebooks, graph::Tensor temperatures,
                           graph::Tensor codes = {});

// Each codebook's weighted sum of its vectors, side by side. `vectors` is [codebooks * entries,
// any].
graph::Tensor mix_code_vectors(graph::Tensor weights, int codebooks, graph::Parameter vectors);

// Wide [utterances]: 1 - perplexity / (codebooks * entries), where the perplexity is that of the
// mean softmax over the masked frames of the utterance's group, summed over the codebooks.
graph::Tensor unused_code_share(graph::Tensor scores, int codebooks, graph::Tensor mask);

}  // namespace headroom::ops
