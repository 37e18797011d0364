#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

// y = dropout(x Phi(x)), with the normal distribution's Phi. With dy, y is the gradient of x
// instead.
struct Gelu {
  Ragged rows;
  int width;
  Dropout dropout;
  Pointer x, dy, y;
};

}  // namespace headroom::kernels
