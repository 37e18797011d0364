#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

// The axis with a row for each tile of kernels::kTileFrames frames.
inline graph::Axis frame_tiles(graph::Node& node, graph::Axis frames) {
  return node.use(node.graph->derived_axis(
      {.base = frames, .offset = kernels::kTileFrames - 1, .divisor = kernels::kTileFrames}));
}

}  // namespace headroom::ops
