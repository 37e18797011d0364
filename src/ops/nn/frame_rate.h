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

}  // namespace headroom::ops
