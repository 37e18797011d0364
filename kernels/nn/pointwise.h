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

  // The scale times the dropout mask, as a function of the column.
  HEADROOM_PORTABLE Dropout::Mask factor(int row) const {
    if (dropout.rate == 0) return {{}, 0, scale};
    Dropout::Mask mask = dropout.mask(rows, row);
    mask.scale *= scale;
    return mask;
  }
};

// y = f(x), plus `residual` if there is one.
struct PointwiseForward {
  Pointwise f;
  Pointer x, residual, y;

  Traffic traffic() const { return {area(f.rows.rows, f.width) * (2 + one_if(residual))}; }
};

// For the identity, `x` is not read. For ReLU, pass the output f(x) as `x`.
struct PointwiseBackward {
  Pointwise f;
  Pointer x, dy, dx;
  Pointer dbias;  // wide, added to; optional

  Traffic traffic() const {
    return {area(f.rows.rows, f.width) * (f.activation == Activation::kIdentity ? 2 : 3)};
  }
};

// y[rows, width] = first half of x[rows, 2 * width] * sigmoid(second half).
struct GluForward {
  Pointer x, y;
  int rows, width;

  Traffic traffic() const { return {3 * area(rows, width)}; }
};

struct GluBackward {
  Pointer x, dy, dx;
  int rows, width;

  Traffic traffic() const { return {5 * area(rows, width)}; }
};

}  // namespace headroom::kernels
