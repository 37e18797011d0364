#pragma once

#include "base/ramp.h"
#include "graph/ir/graph.h"

// A mask is a wide tensor [utterances, width] of random factors, which apply to all frames of an
// utterance. A rate of zero gives an absent mask, which changes nothing.
namespace headroom::ops {

using graph::Tensor;

// Each factor is 0 with this rate, and otherwise 1.
Tensor draw_skips(graph::Graph& graph, const Ramp& rate, int width = 1);
// Each factor is 0 with this rate, and otherwise such that its mean is 1.
Tensor draw_dropout(graph::Graph& graph, const Ramp& rate, int width);

// Builds a channel mask from two skip draws. If the first is 0, it zeroes all channels from
// `unmasked` on. If the second is 0, it zeroes the upper half of those.
Tensor mask_upper_channels(Tensor skips, int width, int unmasked);

// The mask is as wide as x, or of width 1.
Tensor masked(Tensor x, Tensor mask);
// x + mask * branch.
Tensor add_masked(Tensor x, Tensor branch, Tensor mask);

// Zeros on a step with this chance, and otherwise x.
Tensor omit_for_step(Tensor x, const Ramp& chance);

}  // namespace headroom::ops
