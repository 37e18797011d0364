#pragma once

#include "kernels/types.h"

// A dense 3 x 3 convolution of images [frames, bins, channels] is one matrix product with their
// patches. Each utterance is an image of its own, with zeros round it.
namespace headroom::kernels {

// Along one axis: output i starts at input i * stride - padding.
struct Stepping {
  int stride, padding;
  int end_padding = padding;
};

// The patches of a run of output frames: [frames * output_bins, 3 * 3 * channels].
struct Patches {
  Ragged input_frames, output_frames;
  int input_bins, output_bins, channels;
  Stepping time, frequency;
  int first_frame, frames;
  Pointer values;

  int64_t size() const { return area(frames, output_bins) * 9 * channels; }
};

struct Unfold {
  Patches patches;
  Pointer image;

  Traffic traffic() const {
    return {patches.size() +
            area(patches.frames * patches.time.stride, patches.input_bins) * patches.channels};
  }
};

// The transpose of Unfold: adds the patches into the image. The input frames given by `first_frame`
// and `frames` must include every frame that the patches cover.
struct Fold {
  Patches patches;
  Pointer image;
  int first_frame, frames;

  Traffic traffic() const {
    return {patches.size() + 2 * area(frames, patches.input_bins) * patches.channels};
  }
};

}  // namespace headroom::kernels
