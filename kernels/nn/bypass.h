#pragma once

#include "kernels/nn/grouped_rows.h"

// y = before + kept * share * (after - before).
namespace headroom::kernels {

struct Bypass {
  GroupedRows rows;
  int width;
  Pointer before, after;
  Pointer share;  // [width]
  Pointer kept;   // wide [utterances], optional
};

struct BypassForward {
  Bypass bypass;
  Pointer y;
};

struct BypassBackward {
  Bypass bypass;
  Pointer dy, dbefore, dafter;
  bool accumulate;  // Add to dbefore.
  LimitedGradient dshare;
};

}  // namespace headroom::kernels
