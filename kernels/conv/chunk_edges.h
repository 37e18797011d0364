#pragma once

#include "kernels/types.h"

// Learned factors for the frames near a chunk's two edges, where a convolution within the chunk
// sees zeros. The frame at place p of a chunk of n is multiplied by
//   1 + edges[0, channel, p] + edges[1, channel, reach - n + p]
// without the terms whose last index lies outside [0, reach).
namespace headroom::kernels {

struct ChunkEdges {
  Ragged frames;
  int width, reach;
  int chunk;  // 0 makes each utterance one chunk.
};

struct ScaleChunkEdges {
  ChunkEdges shape;
  Pointer edges;  // [2, reach, width]
  Pointer x, y;

  Traffic traffic() const { return {2 * area(shape.frames.rows, shape.width)}; }
};

struct ChunkEdgesGradient {
  ChunkEdges shape;
  Pointer x, dy;
  Pointer dedges;  // wide [2, width, reach], added to

  Traffic traffic() const { return {2 * area(shape.frames.rows, shape.width)}; }
};

}  // namespace headroom::kernels
