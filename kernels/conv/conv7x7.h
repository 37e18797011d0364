#pragma once

#include "kernels/types.h"

// ConvNeXt's depthwise convolution on images [frames, bins, channels], with zeros round each
// utterance, so that the size stays.
namespace headroom::kernels {

inline constexpr int kConv7x7Side = 7;

struct Image {
  Ragged frames;
  int bins, channels;
};

struct Conv7x7 {
  Image image;
  Pointer x, y;
  Pointer weight;  // [taps, channels]
  Pointer bias;    // Optional.
  bool reversed;   // Takes the taps last to first, which gives dx from dy.
};

struct Conv7x7WeightGradient {
  Image image;
  Pointer x, dy;
  Pointer dweight;  // wide [channels, taps], added to
};

}  // namespace headroom::kernels
