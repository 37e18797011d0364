#pragma once

#include "kernels/types.h"

// The consistency loss of CR-CTC (Yao et al., 2025).
namespace headroom::kernels {

struct Consistency {
  Ragged frames;  // Utterances 2n and 2n + 1 are two views of the same audio, of equal length.
  int outputs;
  Pointer logits;       // [frames, outputs]
  Pointer normalizers;  // wide [frames]: ln of the sum of the logits' exponentials

  // The same frame in the other view.
  HEADROOM_PORTABLE int twin(int frame) const {
    const Ragged::Place place = frames.place(frame);
    return place.utterance % 2 == 0 ? frame + place.length : frame - place.length;
  }
};

struct ConsistencyForward {
  Consistency consistency;
  Pointer divergences;  // wide [frames], scratch
  Pointer losses;       // wide [utterances]

  Traffic traffic() const { return {2 * area(consistency.frames.rows, consistency.outputs)}; }
};

struct ConsistencyBackward {
  Consistency consistency;
  Pointer dlosses;  // wide [utterances]
  Pointer dlogits;
  bool accumulate;

  Traffic traffic() const {
    return {area(consistency.frames.rows, consistency.outputs) * (accumulate ? 3 : 2)};
  }
};

}  // namespace headroom::kernels
