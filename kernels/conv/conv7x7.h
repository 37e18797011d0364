#pragma once

#include "kernels/types.h"

// A depthwise 7 x 7 convolution (Liu et al., 2022) on images [frames, bins, channels]. Each
// utterance is padded with zeros, so that the output has the input's size.
namespace headroom::kernels {

inline constexpr int kConv7x7Side = 7;

struct Image {
  Ragged frames;
  int bins, channels;

  int64_t size() const { return area(frames.rows, bins) * channels; }
};

struct Conv7x7 {
  static constexpr bool kHasOverrides = true;

  Image image;
  Pointer x, y;
  Pointer weight;  // [taps, channels]
  Pointer bias;    // Optional.
  bool reversed;   // Takes the taps last to first, which gives dx from dy.

  Traffic traffic() const { return {2 * image.size()}; }
};

struct Conv7x7WeightGradient {
  static constexpr bool kHasOverrides = true;

  Image image;
  Pointer x, dy;
  Pointer dweight;  // wide [channels, taps], added to

  Traffic traffic() const { return {2 * image.size()}; }
};

}  // namespace headroom::kernels
