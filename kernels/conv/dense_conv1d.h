#pragma once

#include "kernels/types.h"

// What comes before and after a device's convolution of one line. See ops/dense_conv1d.cpp.
namespace headroom::kernels {

// A run of slots. Slot i of an utterance holds its frames from i * frames_per_slot - padding on,
// and zeros where it has none. Slots past the last utterance are all zeros.
struct Line {
  Ragged slots, frames;
  int first_slot, slot_count;
  int frames_per_slot, padding, width;
  Pointer packed;  // [frames, width]
  Pointer values;  // [slot_count * frames_per_slot, width]
};

struct GatherLine {
  Line line;
};

// packed = values + bias, or packed += values.
struct ScatterLine {
  Line line;
  Pointer bias;  // [width], optional; only with one frame in a slot
  bool accumulate;
};

// With a gain, the weight that counts is gain * weight / norm, with one norm for each tap.
struct Taps {
  int outputs, inputs, taps;
  Pointer weight;  // [outputs, inputs, taps]
  Pointer gain;    // [taps], optional
  Pointer norms;   // wide [taps]
};

// Writes the norms, and the weight that counts.
struct OrderTaps {
  Taps taps;
  Pointer ordered;  // [outputs, taps, inputs]
};

struct OrderTapsGradient {
  Taps taps;
  Pointer dordered;        // wide
  Pointer sums;            // wide [taps], for the kernel's own use
  Pointer dweight, dgain;  // wide, added to
};

}  // namespace headroom::kernels
