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
};

struct SwooshBackward {
  Swoosh f;
  Pointer dy, dx;
};

}  // namespace headroom::kernels
