#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

// f(x) = mask * (ln(1 + exp(x - knee)) - 0.08 x - offset), on [rows, width].
struct Swoosh {
  Ragged rows;
  int width;
  double knee, offset;
  Pointer mask;  // wide [utterances, width], optional
  Pointer x;
};

struct SwooshForward {
  Swoosh f;
  Pointer y;

  Traffic traffic() const { return {2 * area(f.rows.rows, f.width)}; }
};

struct SwooshBackward {
  Swoosh f;
  Pointer dy, dx;

  Traffic traffic() const { return {3 * area(f.rows.rows, f.width)}; }
};

}  // namespace headroom::kernels
