#pragma once

#include "kernels/types.h"

// A dense 3 x 3 convolution of images [frames, bins, channels] is one matrix product with their
// patches. Each utterance is an image of its own, with zeros round it.
namespace headroom::kernels {

// Along one axis: output i starts at input i * stride - padding.
struct Stepping {
  int stride, padding;
};

// The patches of a run of output frames: [frames * output_bins, 3 * 3 * channels].
struct Patches {
  Ragged input_frames, output_frames;
  int input_bins, output_bins, channels;
  Stepping time, frequency;
  int first_frame, frames;
  Pointer values;
};

struct Unfold {
  Patches patches;
  Pointer image;
};

// The transpose: adds the patches to a run of input frames that holds all that they cover.
struct Fold {
  Patches patches;
  Pointer image;
  int first_frame, frames;
};

}  // namespace headroom::kernels
