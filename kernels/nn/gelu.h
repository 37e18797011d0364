#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

// y = dropout(x Phi(x)), where Phi is the standard normal CDF. If dy is given, y receives the
// gradient of x instead.
struct Gelu {
  Ragged rows;
  int width;
  Dropout dropout;
  Pointer x, dy, y;
};

}  // namespace headroom::kernels
