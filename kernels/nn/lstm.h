#pragma once

#include "kernels/types.h"

// One time step of an LSTM. Gates are stacked as input, forget, candidate, output.
namespace headroom::kernels {

struct LstmCellForward {
  Pointer gates;  // wide [rows, 4 * width]: both matrix products; left holding the activated gates
  Pointer input_bias, hidden_bias;
  Pointer previous_cell;  // wide; null stands for zeros
  Pointer cell;           // wide
  Pointer hidden;
  int rows, width;

  Traffic traffic() const { return {area(rows, width), 10 * area(rows, width)}; }
};

struct LstmCellBackward {
  Pointer gates, previous_cell, cell;  // wide, as the forward kernel left them
  Pointer dy;
  Pointer dhidden;  // wide: from the next step
  Pointer dcell;    // wide: comes from the next step, and is overwritten for the previous step
  Pointer dgates;
  int rows, width;

  Traffic traffic() const { return {5 * area(rows, width), 9 * area(rows, width)}; }
};

}  // namespace headroom::kernels
