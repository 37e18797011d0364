#pragma once

#include "kernels/types.h"

// The stateless predictor's convolution over the embeddings of the last labels.
namespace headroom::kernels {

// An output channel sees so many input channels, its own among them.
inline constexpr int kContextGroup = 4;

struct ContextConv {
  // Row r sees the rows r - (taps - 1) * spacing, ..., r - spacing, r, as far as its utterance has
  // them. Without offsets, they all exist.
  Ragged steps;
  int width, taps, spacing;
  Pointer x;
  Pointer weight;  // [width, kContextGroup, taps]
};

// y = ReLU(convolution).
struct ContextConvForward {
  ContextConv conv;
  Pointer y;
};

// With a spacing of 1.
struct ContextConvBackward {
  ContextConv conv;
  Pointer y, dy, dx;
  Pointer dweight;  // wide, added to
};

}  // namespace headroom::kernels
