#pragma once

#include "kernels/types.h"

// 3 x 3 convolutions of stride 2 and padding 1 over time and frequency. Each utterance is a
// separate image [frames, bins, channels].
namespace headroom::kernels {

inline constexpr int kConv2dTaps = 9;

struct Conv2dGeometry {
  Ragged input_frames, output_frames;
  int input_bins, output_bins;
  int channels;
  // Output i is centred on input 2 i - lag, along both axes. A lag of 1 makes it causal.
  int lag = 0;

  HEADROOM_PORTABLE int output_pixels() const { return output_frames.rows * output_bins; }

  // The elements of the input and the output together.
  int64_t elements(int input_channels) const {
    return area(input_frames.rows, input_bins) * input_channels + area(output_pixels(), channels);
  }
};

// Output channel c sees input channel c. With `stem`, the input has a single channel, which every
// output channel sees, and a ReLU follows.
struct ChannelwiseConv2dForward {
  Conv2dGeometry geometry;
  bool stem;
  Pointer x, y, bias;
  Pointer weight;  // [taps, channels]

  Traffic traffic() const { return {geometry.elements(stem ? 1 : geometry.channels)}; }
};

struct ChannelwiseConv2dWeightGradient {
  Conv2dGeometry geometry;
  bool stem;
  Pointer x, dy;
  Pointer y;               // Needed only with `stem`, for the ReLU.
  Pointer dweight, dbias;  // wide [channels, taps] and [channels], added to

  Traffic traffic() const {
    return {stem ? geometry.elements(1) + area(geometry.output_pixels(), geometry.channels)
                 : geometry.elements(geometry.channels)};
  }
};

struct DepthwiseConv2dInputGradient {
  Conv2dGeometry geometry;
  Pointer dy, dx;
  Pointer weight;  // [taps, channels]

  Traffic traffic() const { return {geometry.elements(geometry.channels)}; }
};

}  // namespace headroom::kernels
