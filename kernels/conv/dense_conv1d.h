#pragma once

#include <algorithm>

#include "kernels/types.h"

// Kernels that run before and after Device::convolve, which sees all utterances laid end to end as
// one sequence, the "line". See src/ops/conv/dense_conv1d.cpp.
namespace headroom::kernels {

// A range of the line's slots. Slot i of an utterance holds frames_per_slot frames, starting at
// frame i * frames_per_slot - padding, with zeros for frames outside the utterance. Slots past the
// last utterance are all zeros.
struct Line {
  Ragged slots, frames;
  int first_slot, slot_count;
  int frames_per_slot, padding, width;
  Pointer packed;  // [frames, width]
  Pointer values;  // [slot_count * frames_per_slot, width]

  // The elements of `values` that hold frames, at most.
  int64_t filled() const {
    return area(std::min(slot_count, slots.rows - first_slot), frames_per_slot) * width;
  }
};

struct GatherLine {
  Line line;

  Traffic traffic() const {
    return {line.filled() + area(line.slot_count, line.frames_per_slot) * line.width};
  }
};

// packed = values + bias, or packed += values.
struct ScatterLine {
  Line line;
  Pointer bias;  // [width], optional; only with one frame in a slot
  bool accumulate;

  Traffic traffic() const { return {line.filled() * (accumulate ? 3 : 2)}; }
};

// With a gain, this is weight normalisation: the effective weight is gain * weight / norm, with one
// norm for each tap.
struct Taps {
  int outputs, inputs, taps;
  Pointer weight;  // [outputs, inputs, taps]
  Pointer gain;    // [taps], optional
  Pointer norms;   // wide [taps]

  int64_t size() const { return area(outputs, inputs) * taps; }
};

// Writes the norms, and the effective weight in the layout that Device::convolve takes.
struct OrderTaps {
  Taps taps;
  Pointer ordered;  // [outputs, taps, inputs]

  Traffic traffic() const { return {taps.size() * (2 + one_if(taps.gain))}; }
};

struct OrderTapsGradient {
  Taps taps;
  Pointer dordered;        // wide
  Pointer sums;            // wide [taps], for the kernel's own use
  Pointer dweight, dgain;  // wide, added to

  Traffic traffic() const {
    return {taps.size() * (1 + one_if(taps.gain)), taps.size() * (3 + one_if(taps.gain))};
  }
};

}  // namespace headroom::kernels
