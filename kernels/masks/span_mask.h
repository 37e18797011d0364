#pragma once

#include "kernels/types.h"

// Span masking (Baevski et al., 2020). An utterance's masks do not depend on the rest of its batch.
namespace headroom::kernels {

// Among n positions, floor(probability * n / length + r) spans start at distinct positions, for r
// uniform in [0, 1). That count is raised to `minimum`, and then capped at n / length. Spans may
// overlap.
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

  Traffic traffic() const { return {0, area(rows.rows, width)}; }
};

// Masked frames are replaced by `fill`, or by zeros if it is null. Then masked channels become
// zero.
struct SpanMask {
  Ragged frames;
  int width;
  const int32_t* frame_mask;    // [frames], optional
  const int32_t* channel_mask;  // [utterances, width], optional
};

struct ApplySpanMask {
  SpanMask mask;
  Pointer x, fill, y;

  Traffic traffic() const { return {2 * area(mask.frames.rows, mask.width)}; }
};

struct SpanMaskFillGradient {
  SpanMask mask;
  Pointer dy;
  Pointer dfill;  // wide, added to

  Traffic traffic() const { return {area(mask.frames.rows, mask.width)}; }
};

}  // namespace headroom::kernels
