#pragma once

#include "kernels/launch/math.h"

namespace headroom::kernels {

HEADROOM_PORTABLE double normal_cdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }

// Abramowitz and Stegun's 7.1.26, good to 1e-7. A call to libm would stop a loop from vectorising.
HEADROOM_PORTABLE float normal_cdf(float x) {
  const float t = reciprocal(1 + 0.23164189F * larger(x, -x));
  const float series =
      t * (0.254829592F +
           t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F))));
  const float tail = series * exp_of(-x * x / 2) / 2;
  return x < 0 ? tail : 1 - tail;
}

template <class W>
HEADROOM_PORTABLE W gelu_of(W x) {
  return x * normal_cdf(x);
}

template <class W>
HEADROOM_PORTABLE W gelu_slope(W x) {
  return normal_cdf(x) + x * exp_of(-x * x / 2) * static_cast<W>(M_2_SQRTPI * M_SQRT1_2 / 2);
}

}  // namespace headroom::kernels
