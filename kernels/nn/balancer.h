#pragma once

#include "kernels/nn/grouped_rows.h"

namespace headroom::kernels {

// Pushes two statistics of each channel back within bounds: its mean divided by its standard
// deviation, and its rms. Both are taken over a group.
// gradient += strength * |gradient| * h, where h has an rms of 1 and is the direction in which the
// distance from the bounds grows.
struct Balance {
  GroupedRows rows;
  Columns x, gradient;
  float least_mean, most_mean, least_rms, most_rms;
  float strength;
  Pointer lines;  // wide [groups, 3, columns], scratch

  Traffic traffic() const { return {4 * area(rows.rows(), x.count)}; }
};

}  // namespace headroom::kernels
