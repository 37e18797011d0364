#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

// One parameter's gradient, as a partial sum for each chunk of rows.
struct PartialSums {
  Pointer partials;  // [chunks, stride], of which `count` columns belong to this gradient
  Pointer gradient;  // [count], added to
  int chunks, stride, count;
  int taps;  // The partial sums are ordered [taps, channels], and the gradient [channels, taps].
};

// Adds up the partial sums of several gradients, in a fixed order. It takes wide types only.
struct FinishSums {
  static constexpr int kMost = 40;

  PartialSums sums[kMost];
  int count = 0;

  Traffic traffic() const {
    Traffic all;
    for (int i = 0; i < count; ++i) all.elements += area(sums[i].chunks + 2, sums[i].count);
    return all;
  }
};

}  // namespace headroom::kernels
