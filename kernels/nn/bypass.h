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

  Traffic traffic() const { return {3 * area(bypass.rows.rows(), bypass.width)}; }
};

struct BypassBackward {
  Bypass bypass;
  Pointer dy, dbefore, dafter;
  bool accumulate;  // Add to dbefore.
  LimitedGradient dshare;

  Traffic traffic() const {
    return {area(bypass.rows.rows(), bypass.width) * (accumulate ? 7 : 6)};
  }
};

}  // namespace headroom::kernels
