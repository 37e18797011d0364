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
};

struct BiasNormBackward {
  BiasNorm norm;
  Pointer dy, dx;
  Pointer dbias;  // wide, added to
  LimitedGradient dlog_scale;
  Pointer by_row;  // wide [rows], scratch
};

}  // namespace headroom::kernels
