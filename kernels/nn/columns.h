#pragma once

#include "kernels/nn/grouped_rows.h"

// Kernels on some of the columns of their matrices.
namespace headroom::kernels {

struct CopyColumns {
  Columns from, to;
  int rows;
};

// y = values * gates, or values * tanh(gates).
struct Gate {
  Columns values, gates;
  int rows;
  bool squashes;
};

struct GateForward {
  Gate gate;
  Pointer y;
};

struct GateBackward {
  Gate gate;
  Pointer dy;
  Columns dvalues, dgates;  // Added to.
};

}  // namespace headroom::kernels
