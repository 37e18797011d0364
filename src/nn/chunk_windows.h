#pragma once

#include <optional>

#include "base/error.h"
#include "nn/streaming.h"

namespace headroom::nn {

// Which frames of a stream's features each of its chunks needs. Chunks count from 0.
struct ChunkWindows {
  Streaming streaming;
  Chunking chunking;

  // The features from one chunk to the next.
  int shift() const { return chunking.frames * streaming.stride(); }
  int64_t first(int64_t chunk) const {
    return std::max<int64_t>(chunk * chunking.frames - streaming.margin, 0) * streaming.stride();
  }
  // The chunk can run once there are so many features, or no more will come.
  int64_t end(int64_t chunk) const { return (chunk + 1) * shift() + streaming.lookahead; }
  // The chunk's length in the blocks' frames, if the stream has so many features. It is 0 beyond
  // the last chunk.
  int frames(int64_t chunk, int64_t features) const {
    const int64_t all = features > 0 ? streaming.block_frames.of(features) : 0;
    return static_cast<int>(std::clamp<int64_t>(all - chunk * chunking.frames, 0, chunking.frames));
  }
};

inline ChunkWindows windows_of(const std::optional<Streaming>& streaming,
                               std::optional<Chunking> chunking) {
  if (!streaming || !chunking) fail("a stream needs a causal model and a size of chunk");
  return {*streaming, *chunking};
}

}  // namespace headroom::nn
