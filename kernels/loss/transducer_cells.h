#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

// The nodes of a batch's transducer lattices: utterance after utterance, then frame after frame,
// then step after step, where step u has seen u labels. In a pruned lattice, each frame has only a
// window of steps.
struct TransducerCells {
  Ragged frames, steps;
  const int32_t* offsets;  // [utterances + 1]
  // [frames]: each window's first step, which never decreases within an utterance. It is null if
  // the lattice is not pruned.
  const int32_t* starts = nullptr;

  struct Cell {
    int utterance, frame, step;
  };
  // The number of cells in each frame of the utterance.
  HEADROOM_PORTABLE int window(int utterance) const {
    if (starts == nullptr) return steps.length(utterance);
    return (offsets[utterance + 1] - offsets[utterance]) / frames.length(utterance);
  }
  HEADROOM_PORTABLE int start(int utterance, int frame) const {
    return starts == nullptr ? 0 : starts[frames.offsets[utterance] + frame];
  }
  // The number of frames whose window starts at this step or before.
  HEADROOM_PORTABLE int frames_begun(int utterance, int step) const {
    int low = 0;
    int high = frames.length(utterance);
    while (low < high) {
      const int middle = (low + high) / 2;
      start(utterance, middle) <= step ? low = middle + 1 : high = middle;
    }
    return low;
  }
  HEADROOM_PORTABLE int index(int utterance, int frame, int step) const {
    return offsets[utterance] + frame * window(utterance) + step - start(utterance, frame);
  }
  HEADROOM_PORTABLE Cell locate(int cell) const {
    int low = 0;
    int high = frames.utterances;
    while (high - low > 1) {
      const int middle = (low + high) / 2;
      (offsets[middle] <= cell ? low : high) = middle;
    }
    const int within = cell - offsets[low];
    const int frame = within / window(low);
    return {low, frame, start(low, frame) + within % window(low)};
  }
};

// All cells of a run of packed frames.
struct TransducerTile {
  int first_frame, frames;
  int first_cell, cells;
  int first_step, steps;  // The packed step rows of all utterances that the tile touches.
};

}  // namespace headroom::kernels
