#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

struct LayerNormForward {
  Pointer x, weight, bias, y;
  Pointer moments;  // wide [rows, 2]: mean and 1 / standard deviation.
  int rows, width;
  float epsilon;
};

struct LayerNormBackward {
  Pointer x, weight, moments, dy, dx;
  Pointer dweight, dbias;  // wide, added to
  int rows, width;
  bool accumulate;  // Add to dx.
};

}  // namespace headroom::kernels
