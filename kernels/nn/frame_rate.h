#pragma once

#include "kernels/types.h"

// Kernels that change the number of frames, most of them by a `factor`.
namespace headroom::kernels {

struct TwoRates {
  Ragged fast, slow;  // An utterance has ceil(fast / factor) slow frames.
  int factor, width;
};

// A slow frame is the mean of its `factor` fast frames, weighted by softmax(scores). An utterance
// is padded by repeating its last frame.
struct Downsample {
  TwoRates rates;
  Pointer scores;  // [factor]
  Pointer x;
};

struct DownsampleForward {
  Downsample down;
  Pointer y;

  Traffic traffic() const {
    return {area(down.rates.fast.rows + down.rates.slow.rows, down.rates.width)};
  }
};

struct DownsampleBackward {
  Downsample down;
  Pointer dy, dx;
  Pointer dscores;  // wide [slow rows, factor]: each row's term of the scores' gradient

  Traffic traffic() const {
    return {area(2 * down.rates.fast.rows + down.rates.slow.rows, down.rates.width)};
  }
};

// Each fast frame is a copy of its slow one.
struct UpsampleForward {
  TwoRates rates;
  Pointer x, y;

  Traffic traffic() const { return {area(rates.fast.rows + rates.slow.rows, rates.width)}; }
};

struct UpsampleBackward {
  TwoRates rates;
  Pointer dy, dx;

  Traffic traffic() const { return {area(rates.fast.rows + rates.slow.rows, rates.width)}; }
};

// y has each utterance's frames of x as far as they fit, and then its last frame of `fillers`.
struct PadFrames {
  Ragged from, to;
  int width;
  Pointer x;
  const float* fillers;  // As x.
  Pointer y;

  Traffic traffic() const { return {area(from.rows + to.rows, width)}; }
};

}  // namespace headroom::kernels
