#pragma once

#include "kernels/nn/pointwise.h"

namespace headroom::kernels {

// y = dropout(x Phi(x)), where Phi is the standard normal CDF. `f` gives the sizes and the dropout.
struct GeluForward {
  Pointwise f;
  Pointer x, y;

  Traffic traffic() const { return {2 * area(f.rows.rows, f.width)}; }
};

struct GeluBackward {
  Pointwise f;
  Pointer x, dy, dx;
  Pointer dx_sums;  // wide [width], added to; optional

  Traffic traffic() const { return {3 * area(f.rows.rows, f.width)}; }
};

}  // namespace headroom::kernels
