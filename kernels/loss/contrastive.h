#pragma once

#include "kernels/types.h"

// The contrastive pre-training objective of Baevski et al. (2020). A mask is 1 for a masked frame,
// and 0 for the others.
namespace headroom::kernels {

// For each masked frame, draws `count` positions of other masked frames in its utterance, with
// replacement. A frame that is not masked, or is the only masked one, gets its own position.
struct DrawNegatives {
  Ragged frames;
  const int32_t* mask;
  int count;
  const RandomKey* utterance_keys;
  uint64_t site;
  int32_t *positions, *ranks;  // [frames], workspace
  int32_t* totals;             // [utterances], workspace
  int32_t* negatives;          // [frames, count]
};

// y = x / |x|, for each row. If dy is given, y receives the gradient of x instead, and has the
// launch's type rather than the wide one.
struct UnitRows {
  int rows, width;
  Pointer x;
  Pointer dy, y;  // wide
};

// All floating-point tensors here are wide.
struct Contrast {
  Ragged frames;
  int width, codebooks, negative_count;
  float temperature;
  const int32_t *mask, *negatives, *codes;
  Pointer predictions, targets;  // [frames, width]
  Pointer softmax;               // [frames, 1 + negative_count]: the frame's own target first
};

struct ContrastForward {
  Contrast contrast;
  Pointer outcomes;  // [frames, 3], workspace
  Pointer losses;    // [utterances]
  // [utterances, 3]: the masked frames, those predicted correctly, and the number that random
  // guessing would get right.
  Pointer tallies;
};

struct ContrastBackward {
  Contrast contrast;
  Pointer dlosses, dpredictions, dtargets;
};

// y = x * the number of masked frames in the utterance.
struct TimesMaskedFrames {
  Ragged frames;
  const int32_t* mask;
  Pointer x, y;  // wide [utterances]
};

struct MeanSquareForward {
  Ragged frames;
  int width;
  Pointer x;
  Pointer means;  // wide [utterances]
};

struct MeanSquareBackward {
  Ragged frames;
  int width;
  Pointer x, dx;
  Pointer dmeans;  // wide
};

}  // namespace headroom::kernels
