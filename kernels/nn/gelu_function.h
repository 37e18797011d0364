#pragma once

#include "kernels/launch/math.h"

namespace headroom::kernels {

// exp(-x^2 / 2), which the normal distribution's density and its CDF share.
template <class W>
HEADROOM_PORTABLE W bell_of(W x) {
  return exp_of(W{-0.5} * x * x);
}

HEADROOM_PORTABLE double normal_cdf(double x, double /*bell*/) { return erfc(-x * M_SQRT1_2) / 2; }

// Abramowitz and Stegun's 26.2.17, good to 1e-7. A call to libm would stop a loop from vectorising.
HEADROOM_PORTABLE float normal_cdf(float x, float bell) {
  const float t = reciprocal(1 + 0.23164189F * fabsf(x));
  const float tail =
      bell * t *
      (0.127414796F +
       t * (-0.142248368F + t * (0.710706871F + t * (-0.726576014F + t * 0.530702715F))));
  return x < 0 ? tail : 1 - tail;
}

template <class W>
HEADROOM_PORTABLE W gelu_of(W x) {
  return x * normal_cdf(x, bell_of(x));
}

template <class W>
HEADROOM_PORTABLE W gelu_slope(W x) {
  const W bell = bell_of(x);
  return normal_cdf(x, bell) + x * bell * static_cast<W>(M_2_SQRTPI * M_SQRT1_2 / 2);
}

}  // namespace headroom::kernels
