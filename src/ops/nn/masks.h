#pragma once

#include "base/ramp.h"
#include "graph/ir/graph.h"

// A mask is wide [utterances, width]: random factors that hold for all frames of an utterance. An
// absent one, which is what a rate of zero draws, changes nothing.
namespace headroom::ops {

using graph::Tensor;

// Each factor is 0 with this rate, and otherwise 1.
Tensor draw_skips(graph::Graph& graph, const Ramp& rate, int width = 1);
// Each factor is 0 with this rate, and otherwise such that its mean is 1.
Tensor draw_dropout(graph::Graph& graph, const Ramp& rate, int width);

// From skips of width 2: the first zeroes all channels from `unmasked` on, and the second the upper
// half of those.
Tensor mask_upper_channels(Tensor skips, int width, int unmasked);

// The mask is as wide as x, or of width 1.
Tensor masked(Tensor x, Tensor mask);
// x + mask * branch.
Tensor add_masked(Tensor x, Tensor branch, Tensor mask);

// Zeros on a step with this chance, and otherwise x.
Tensor omit_for_step(Tensor x, const Ramp& chance);

}  // namespace headroom::ops
