#pragma once

#include "kernels/conv/conv2d.h"
#include "kernels/launch/target.h"

namespace headroom::kernels {

template <class W>
using Taps = Sums<W, kConv2dTaps>;

// The rows of a weight [taps, channels], for a zip.
template <class T>
HEADROOM_DEVICE Several<T, kConv2dTaps> taps_of(Pointer weight, int channels) {
  Several<T, kConv2dTaps> taps;
  for (int tap = 0; tap < kConv2dTaps; ++tap) taps.rows[tap] = weight.row<T>(tap, channels);
  return taps;
}

}  // namespace headroom::kernels
