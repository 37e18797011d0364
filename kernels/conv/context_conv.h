#pragma once

#include "kernels/types.h"

// The stateless predictor's convolution over the embeddings of the last labels.
namespace headroom::kernels {

// The convolution is grouped: each output channel sees the input channels of its own group, which
// has this size.
inline constexpr int kContextGroup = 4;

struct ContextConv {
  // Row r sees the rows r - (taps - 1) * spacing, ..., r - spacing, r, except those before its
  // utterance's start. If `steps.offsets` is null, all of those rows must exist.
  Ragged steps;
  int width, taps, spacing;
  Pointer x;
  Pointer weight;  // [width, kContextGroup, taps]
};

// y = ReLU(convolution).
struct ContextConvForward {
  ContextConv conv;
  Pointer y;

  Traffic traffic() const { return {2 * area(conv.steps.rows, conv.width)}; }
};

// The backward pass supports only a spacing of 1.
struct ContextConvBackward {
  ContextConv conv;
  Pointer y, dy, dx;
  Pointer dweight;  // wide, added to

  Traffic traffic() const { return {6 * area(conv.steps.rows, conv.width)}; }
};

}  // namespace headroom::kernels
