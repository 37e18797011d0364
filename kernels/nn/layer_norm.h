#pragma once

#include "kernels/nn/pointwise.h"

namespace headroom::kernels {

// With a `branch`, it first sets x = residual + f(branch), where f has no activation.
struct LayerNormForward {
  Pointer x, weight, bias, y;
  Pointer moments;  // wide [rows, 2]: mean and 1 / standard deviation.
  int rows, width;
  float epsilon;
  Pointwise f{};
  Pointer branch, residual;
  bool gelu = false;  // Apply GELU to y.

  Traffic traffic() const { return {area(rows, width) * (branch ? 4 : 2), area(rows, 2)}; }
};

// Takes dy back through LayerNormForward's GELU, whose input it computes again.
struct LayerNormGeluBackward {
  Pointer x, weight, bias, moments, dy, dnormalized;
  int rows, width;

  Traffic traffic() const { return {3 * area(rows, width), area(rows, 2)}; }
};

// With a `dbranch`, it goes on from dx to the gradients of LayerNormForward's branch and f's bias.
struct LayerNormBackward {
  static constexpr bool kHasOverrides = true;

  Pointer x, weight, moments, dy, dx;
  Pointer dweight, dbias;  // wide, added to
  int rows, width;
  bool accumulate;  // Add to dx.
  Pointwise f{};
  Pointer dbranch;
  Pointer dbranch_bias;  // wide, added to; optional

  Traffic traffic() const { return {area(rows, width) * (accumulate ? 6 : 5), area(rows, 4)}; }
};

}  // namespace headroom::kernels
