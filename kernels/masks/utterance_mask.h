#pragma once

#include "kernels/types.h"

// Random factors that hold for all frames of an utterance.
namespace headroom::kernels {

struct UtteranceMask {
  Pointer factors;  // wide [utterances, width]; absent where all are 1
  int width;        // The masked tensor's width, or 1 if one factor applies to all columns.
};

// Each factor is 0 with probability dropout.rate. Otherwise it is 1, or 1 / (1 - rate) with
// `rescale`.
struct DrawMask {
  UtteranceMask mask;
  int utterances;
  Dropout dropout;
  bool rescale;

  Traffic traffic() const { return {0, area(utterances, mask.width)}; }
};

// Channels below `unmasked` get a factor of 1. Of the remaining channels, the lower half gets the
// first draw, and the upper half the product of both draws.
struct MaskUpperChannels {
  UtteranceMask mask;
  int utterances, unmasked;
  Pointer draws;  // wide [utterances, 2]

  Traffic traffic() const { return {0, area(utterances, mask.width)}; }
};

// y = mask * x, plus `residual` if there is one.
struct ApplyMask {
  Ragged rows;
  int width;
  UtteranceMask mask;
  Pointer x, residual, y;

  Traffic traffic() const { return {area(rows.rows, width) * (2 + one_if(residual))}; }
};

}  // namespace headroom::kernels
