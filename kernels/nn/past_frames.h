#pragma once

#include "kernels/types.h"

// Kernels for streams, which come in chunks.
namespace headroom::kernels {

// Each stream's latest frames, the newest last.
struct FrameCache {
  Pointer values;  // [streams, frames, width]
  int frames, width;
};

// Each stream of y is its stream of x, after as many of the cache's frames as it has room for.
struct JoinPastFrames {
  FrameCache cache;
  Ragged chunk, joined;
  Pointer x;
  int x_stride;
  Pointer y;

  Traffic traffic() const { return {2 * area(joined.rows, cache.width)}; }
};

// Puts the last frames of each stream of y into the cache.
struct KeepPastFrames {
  FrameCache cache;
  Ragged joined;
  Pointer y;

  Traffic traffic() const { return {2 * area(joined.rows, cache.width)}; }
};

// Each utterance of y is the part of x that follows its first `skipped` frames.
struct ExcerptFrames {
  Ragged from, to;
  int skipped, width;
  Pointer x, y;

  Traffic traffic() const { return {2 * area(to.rows, width)}; }
};

}  // namespace headroom::kernels
