#pragma once

#include "kernels/types.h"

// The objective of wav2vec 2.0's pre-training. A mask is 1 for a masked frame, and 0 for others.
namespace headroom::kernels {

// For each masked frame, positions of others in its utterance, with replacement. A frame that is
// not masked, or is the only one, gets its own.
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

// y = x / |x|. With dy, y is the gradient of x instead, and is not wide.
struct UnitRows {
  int rows, width;
  Pointer x;
  Pointer dy, y;  // wide
};

// All its real numbers are wide.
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
  Pointer tallies;  // [utterances, 3]: masked frames, right ones, and those that a guess gets right
};

struct ContrastBackward {
  Contrast contrast;
  Pointer dlosses, dpredictions, dtargets;
};

// y = x * the utterance's masked frames.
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
