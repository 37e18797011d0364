#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

// Scales the frames near the edges of each chunk of the step's mask, or of the utterance if that
// mask has no chunks. `edges` is [2, width, reach]; see kernels/conv/chunk_edges.h.
graph::Tensor scale_chunk_edges(graph::Tensor x, graph::Parameter edges,
                                const graph::MaskChoice& chunks);

}  // namespace headroom::ops
