#pragma once

#include "kernels/nn/grouped_rows.h"

// Kernels on some of the columns of their matrices.
namespace headroom::kernels {

struct CopyColumns {
  Columns from, to;
  int rows;

  Traffic traffic() const { return {2 * area(rows, to.count)}; }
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

  Traffic traffic() const { return {3 * area(gate.rows, gate.values.count)}; }
};

struct GateBackward {
  Gate gate;
  Pointer dy;
  Columns dvalues, dgates;  // Added to.

  Traffic traffic() const { return {7 * area(gate.rows, gate.values.count)}; }
};

}  // namespace headroom::kernels
