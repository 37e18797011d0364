#pragma once

#include "kernels/conv/conv2d.h"

// Fuses conv2d.h's stem, its ReLU, and the depthwise convolution after them. The stem's output
// would be the encoder's largest tensor, so it is never stored: both passes recompute the nine stem
// pixels that each output pixel sees.
namespace headroom::kernels {

struct FusedStem {
  Conv2dGeometry geometry;  // From the features to the result: a stride of 4.
  Pointer x;
  Pointer stem_weight, weight;  // [taps, channels]
  Pointer stem_bias;
};

struct FusedStemForward {
  static constexpr bool kHasOverrides = true;

  FusedStem f;
  Pointer bias, y;

  Traffic traffic() const { return {f.geometry.elements(1)}; }
};

struct FusedStemBackward {
  static constexpr bool kHasOverrides = true;

  FusedStem f;
  Pointer dy;
  Pointer dstem_weight, dweight;  // wide [channels, taps], added to
  Pointer dstem_bias, dbias;      // wide [channels], added to

  Traffic traffic() const { return {f.geometry.elements(1)}; }
};

}  // namespace headroom::kernels
