#pragma once

#include "graph/ir/graph.h"
#include "kernels/masks/span_mask.h"

namespace headroom::ops {

// Integers, 1 within a span: [frames] for time, and [utterances, width] for channels.
graph::Tensor draw_time_spans(graph::Graph& graph, graph::Axis frames, kernels::Spans spans);
graph::Tensor draw_channel_spans(graph::Graph& graph, int width, kernels::Spans spans);

// Masked frames become `fill`, and then masked channels zero. Either mask may be absent.
graph::Tensor mask_spans(graph::Tensor x, graph::Tensor frame_mask, graph::Tensor channel_mask,
                         graph::Parameter fill);

}  // namespace headroom::ops
