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

  Traffic traffic() const { return {0, area(frames.rows, count + 3)}; }
};

// y = x / |x|, for each row. If dy is given, y receives the gradient of x instead, and has the
// launch's type rather than the wide one.
struct UnitRows {
  int rows, width;
  Pointer x;
  Pointer dy, y;  // wide

  Traffic traffic() const { return {area(rows, width) * (1 + one_if(dy)), area(rows, width)}; }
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

  Traffic traffic() const {
    return {0, area(contrast.frames.rows, 2 * (contrast.width + contrast.negative_count))};
  }
};

struct ContrastBackward {
  Contrast contrast;
  Pointer dlosses, dpredictions, dtargets;

  Traffic traffic() const {
    return {0, area(contrast.frames.rows, 4 * (contrast.width + contrast.negative_count))};
  }
};

// y = x * the number of masked frames in the utterance.
struct TimesMaskedFrames {
  Ragged frames;
  const int32_t* mask;
  Pointer x, y;  // wide [utterances]

  Traffic traffic() const { return {0, frames.rows}; }
};

struct MeanSquareForward {
  Ragged frames;
  int width;
  Pointer x;
  Pointer means;  // wide [utterances]

  Traffic traffic() const { return {area(frames.rows, width)}; }
};

struct MeanSquareBackward {
  Ragged frames;
  int width;
  Pointer x, dx;
  Pointer dmeans;  // wide

  Traffic traffic() const { return {2 * area(frames.rows, width)}; }
};

}  // namespace headroom::kernels
