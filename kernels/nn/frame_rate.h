#pragma once

#include "kernels/types.h"

// Between a frame rate and one that is `factor` times lower.
namespace headroom::kernels {

struct TwoRates {
  Ragged fast, slow;  // An utterance has ceil(fast / factor) slow frames.
  int factor, width;
};

// A slow frame is the mean of its fast ones, weighted by softmax(scores). An utterance's last frame
// stands in for those beyond it.
struct Downsample {
  TwoRates rates;
  Pointer scores;  // [factor]
  Pointer x;
};

struct DownsampleForward {
  Downsample down;
  Pointer y;
};

struct DownsampleBackward {
  Downsample down;
  Pointer dy, dx;
  Pointer dscores;  // wide [slow rows, factor]: each row's part
};

// Each fast frame is a copy of its slow one.
struct UpsampleForward {
  TwoRates rates;
  Pointer x, y;
};

struct UpsampleBackward {
  TwoRates rates;
  Pointer dy, dx;
};

}  // namespace headroom::kernels
