#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

// f(x) = scale * dropout(activation(x + bias)), on [rows, width].
struct Pointwise {
  Ragged rows;
  int width;
  Activation activation;
  Dropout dropout;
  float scale;
  Pointer bias;  // [width], optional
};

// y = f(x), plus `residual` if there is one.
struct PointwiseForward {
  Pointwise f;
  Pointer x, residual, y;
};

// For the identity, `x` is not read. For ReLU, pass the output f(x) as `x`.
struct PointwiseBackward {
  Pointwise f;
  Pointer x, dy, dx;
  Pointer dbias;  // wide, added to; optional
};

// y[rows, width] = first half of x[rows, 2 * width] * sigmoid(second half).
struct GluForward {
  Pointer x, y;
  int rows, width;
};

struct GluBackward {
  Pointer x, dy, dx;
  int rows, width;
};

}  // namespace headroom::kernels
