#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

// The lattice has frames x (2 * labels + 1) states, too many to keep for a long utterance. The
// forward pass checkpoints alpha once every `span` frames, and the backward pass recomputes one
// span at a time, so memory grows with the square root of the frame count.
HEADROOM_PORTABLE int ctc_span(int frames) {
  int span = 1;
  while (int64_t{span} * span < frames) span *= 2;
  return span;
}

// The number of doubles in the checkpoints of an utterance with `steps` - 1 labels.
inline int64_t ctc_checkpoint_size(int frames, int steps) {
  return int64_t{ceil_div(frames, ctc_span(frames))} * (2 * steps - 1);
}
// The number of doubles for one span of alpha, two rows of beta, and one row of links between equal
// labels.
inline int64_t ctc_workspace_size(int frames, int steps) {
  return int64_t{ctc_span(frames) + 3} * (2 * steps - 1);
}

struct Ctc {
  Ragged frames;
  Ragged steps;            // Labels + 1 for each utterance.
  const int32_t* history;  // [steps]: the blank, then the labels.
  int outputs, blank;
  Pointer logits;           // [frames, outputs]
  Pointer normalizers;      // wide [frames]
  double* log_likelihoods;  // [utterances]; minus infinity where no alignment exists
  double* checkpoints;
  const int32_t* checkpoint_offsets;
  double* workspace;
  const int32_t* workspace_offsets;
};

struct CtcForward {
  Ctc ctc;
  Pointer losses;  // wide [utterances]

  Traffic traffic() const { return {area(ctc.frames.rows, ctc.outputs)}; }
};

// An utterance with no alignment gets a zero gradient.
struct CtcBackward {
  Ctc ctc;
  Pointer dlosses;  // wide [utterances]
  Pointer dlogits;

  Traffic traffic() const { return {3 * area(ctc.frames.rows, ctc.outputs)}; }
};

}  // namespace headroom::kernels
