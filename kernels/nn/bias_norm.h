#pragma once

#include "kernels/nn/grouped_rows.h"

// y = x exp(log_scale) / rms(x - bias), over each row.
namespace headroom::kernels {

struct BiasNorm {
  GroupedRows rows;
  int width;
  Pointer x, bias, log_scale;
  Pointer inverse_rms;  // wide [rows]
};

struct BiasNormForward {
  BiasNorm norm;
  Pointer y;

  Traffic traffic() const { return {2 * area(norm.rows.rows(), norm.width), norm.rows.rows()}; }
};

struct BiasNormBackward {
  BiasNorm norm;
  Pointer dy, dx;
  Pointer dbias;  // wide, added to
  LimitedGradient dlog_scale;
  Pointer by_row;  // wide [rows], scratch

  Traffic traffic() const {
    return {4 * area(norm.rows.rows(), norm.width), area(norm.rows.rows(), 5)};
  }
};

}  // namespace headroom::kernels
