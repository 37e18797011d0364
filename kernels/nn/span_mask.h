#pragma once

#include "kernels/types.h"

// wav2vec 2.0's masks (Baevski et al., 2020). Each utterance has its own, whatever its batch.
namespace headroom::kernels {

// Of n positions, floor(probability * n / length + r) distinct ones each start a span, for r
// uniform in [0, 1): at least `minimum`, but no more than would fit side by side. They may overlap.
struct Spans {
  float probability = 0;
  int length = 10;
  int minimum = 0;
};

// 1 within a span, and 0 elsewhere.
struct DrawSpans {
  Ragged rows;
  int width;  // The spans run through all rows * width elements of an utterance.
  Spans spans;
  const RandomKey* utterance_keys;
  uint64_t site;
  int32_t* mask;
};

// Masked frames become `fill`, or zeros without it. Then masked channels become zero.
struct SpanMask {
  Ragged frames;
  int width;
  const int32_t* frame_mask;    // [frames], optional
  const int32_t* channel_mask;  // [utterances, width], optional
};

struct ApplySpanMask {
  SpanMask mask;
  Pointer x, fill, y;
};

struct SpanMaskFillGradient {
  SpanMask mask;
  Pointer dy;
  Pointer dfill;  // wide, added to
};

}  // namespace headroom::kernels
