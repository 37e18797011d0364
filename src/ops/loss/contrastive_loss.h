#pragma once

#include "graph/ir/graph.h"

// The terms of the contrastive pre-training loss (Baevski et al., 2020). A mask is the result of
// draw_time_spans.
namespace headroom::ops {

// Integers [frames, count]: for a masked frame, positions of other masked ones in its utterance.
graph::Tensor draw_negatives(graph::Tensor mask, int count);

struct Contrast {
  graph::Tensor predictions, targets;  // [frames, width]
  graph::Tensor mask, negatives;
  // The targets' codes. A negative with the same codes as the frame is ignored.
  graph::Tensor codes;
  double temperature;
};

struct ContrastiveLoss {
  // Wide [utterances]: the sum over masked frames of the cross-entropy of the frame's own target
  // among its negatives, with cosines over the temperature as logits.
  graph::Tensor losses;
  // Wide [utterances, 3]: the number of masked frames, the number whose own target scores highest,
  // and the expected number for a random guess among each frame's distinct candidates.
  graph::Tensor tallies;
};

ContrastiveLoss contrastive_loss(const Contrast& contrast);

// Wide [utterances]: the mean of the squares of each one's elements.
graph::Tensor mean_square(graph::Tensor x);

// Each utterance's wide value, times its number of masked frames.
graph::Tensor times_masked_frames(graph::Tensor values, graph::Tensor mask);

}  // namespace headroom::ops
