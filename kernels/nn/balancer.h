#pragma once

#include "kernels/nn/grouped_rows.h"

namespace headroom::kernels {

// Pushes each channel's mean / deviation and its rms, over a group, back within bounds:
// gradient += strength * |gradient| * h, where h has an rms of 1 and is the direction in which the
// distance from the bounds grows.
struct Balance {
  GroupedRows rows;
  Columns x, gradient;
  float least_mean, most_mean, least_rms, most_rms;
  float strength;
  Pointer lines;  // wide [groups, 3, columns], scratch
};

}  // namespace headroom::kernels
