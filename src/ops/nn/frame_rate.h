#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

// An axis with ceil(length / stride) frames for each utterance of x.
graph::Axis every_nth(const graph::Tensor& x, int stride);

// Each run of scores.size frames becomes their mean, weighted by softmax(scores). An incomplete
// last run is padded with the utterance's last frame.
graph::Tensor downsample(graph::Tensor x, graph::Parameter scores);

// Repeats each frame `factor` times, as far as `frames` goes.
graph::Tensor upsample(graph::Tensor x, int factor, graph::Axis frames);

// Gives every utterance `length` frames. A shorter one goes on with its last frame of `fillers`,
// which are floats in the shape of x. Neither gets a gradient.
graph::Tensor pad_frames(graph::Tensor x, graph::Tensor fillers, int length);

}  // namespace headroom::ops
