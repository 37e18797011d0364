#pragma once

#include "kernels/conv/conv2d.h"

// conv2d.h's stem, its ReLU, and the depthwise convolution after them. The stem's image, which
// would be a FastConformer's largest tensor, is never stored: both passes compute the nine pixels
// of it that an output pixel sees.
namespace headroom::kernels {

struct FusedStem {
  Conv2dGeometry geometry;  // From the features to the result: a stride of 4.
  Pointer x;
  Pointer stem_weight, weight;  // [taps, channels]
  Pointer stem_bias;
};

struct FusedStemForward {
  FusedStem f;
  Pointer bias, y;
};

struct FusedStemBackward {
  FusedStem f;
  Pointer dy;
  Pointer dstem_weight, dweight;  // wide [channels, taps], added to
  Pointer dstem_bias, dbias;      // wide [channels], added to
};

}  // namespace headroom::kernels
