#pragma once

#include "kernels/nn/batch_norm.h"

// GLU, the depthwise convolution after it and a part of the BatchNorm after that, in one kernel.
// These two exist only as overrides. Their twin is the op's sequence of those layers' own kernels.
namespace headroom::kernels {

struct GatedConvolution {
  Ragged frames, tiles;
  int width, taps;
  Pointer x;       // [frames, 2 * width]
  Pointer weight;  // [width, taps]
  Pointer bias;    // Optional.
};

struct GatedConvolutionForward {
  static constexpr bool kHasOverrides = true;

  GatedConvolution conv;
  Pointer y;
  Pointer tile_moments;  // See BatchNormForward; optional.

  Traffic traffic() const {
    return {3 * area(conv.frames.rows, conv.width),
            2 * area(conv.tiles.rows, conv.width) * one_if(tile_moments)};
  }
};

// If `norm.x` is given, dy is the gradient of that BatchNorm's result, and `norm_sums` are the sums
// that BatchNormBackward has left.
struct GatedConvolutionBackward {
  static constexpr bool kHasOverrides = true;

  GatedConvolution conv;
  Pointer dy, dx;
  Pointer dweight, dbias;  // wide, added to; optional
  Pointer dx_sums;         // wide [2 * width]: the column sums of dx are added to it; optional
  BatchNorm norm{};
  Pointer norm_sums;
};

}  // namespace headroom::kernels
