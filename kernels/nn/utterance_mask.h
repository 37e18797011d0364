#pragma once

#include "kernels/types.h"

// Random factors that hold for all frames of an utterance.
namespace headroom::kernels {

struct UtteranceMask {
  Pointer factors;  // wide [utterances, width]; absent where all are 1
  int width;        // That of the tensor, or 1 for a factor on all its columns.
};

// Each factor is 0 with the dropout's rate, and otherwise 1 or, rescaled, 1 / (1 - rate).
struct DrawMask {
  UtteranceMask mask;
  int utterances;
  Dropout dropout;
  bool rescale;
};

// 1 below `unmasked`; from there on the first draw; and on the upper half of those, both.
struct MaskUpperChannels {
  UtteranceMask mask;
  int utterances, unmasked;
  Pointer draws;  // wide [utterances, 2]
};

// y = mask * x, plus `residual` if there is one.
struct ApplyMask {
  Ragged rows;
  int width;
  UtteranceMask mask;
  Pointer x, residual, y;
};

}  // namespace headroom::kernels
