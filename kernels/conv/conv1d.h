#pragma once

#include "kernels/types.h"

// Depthwise convolution over time on [frames, width], with zeros beyond each utterance's ends.
namespace headroom::kernels {

// Frame t of y is centred on frame t * stride of x, and its taps are `dilation` frames apart.
struct Conv1dWindow {
  Ragged x, y;
  int width, taps, stride, dilation;
  int centre = taps / 2;  // The tap on that frame. In a causal convolution it is the last.
  int chunk = 0;          // If it is not 0, no tap leaves the frame's chunk of this size.
};

struct DepthwiseConv1d {
  Conv1dWindow window;
  Pointer x, y;
  Pointer weight;  // [taps, width]
  Pointer bias;    // Optional.
  bool reversed;   // Reverses the taps. With a stride of 1, that computes dx from dy.

  Traffic traffic() const { return {area(window.x.rows + window.y.rows, window.width)}; }
};

struct DepthwiseConv1dWeightGradient {
  Conv1dWindow window;
  Pointer x, dy;
  Pointer dweight;  // wide [width, taps], added to
  Pointer dbias;    // wide, added to; optional

  Traffic traffic() const { return {area(window.x.rows + window.y.rows, window.width)}; }
};

}  // namespace headroom::kernels
