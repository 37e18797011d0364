#pragma once

#include "kernels/nn/grouped_rows.h"

// The steps between the two matrix products of whitening. The channels are cut into `parts`, and
// each has a covariance C over each group's rows. The metric, channels * sum |C|^2 / (sum tr C)^2,
// is 1 where all C are the same multiple of the identity.
namespace headroom::kernels {

// centred = x - the mean of its group.
struct CentreColumns {
  GroupedRows rows;
  Columns x;
  Pointer means;    // wide [groups, columns], scratch
  Pointer centred;  // [rows, columns]

  Traffic traffic() const { return {3 * area(rows.rows(), x.count)}; }
};

// Computes `mixing` such that centred * mixing is the direction in which the metric grows. `mixing`
// is zero while the metric is below `limit`.
struct WhiteningMatrices {
  int groups, parts, part_width;
  float limit;
  Pointer covariances;  // wide [groups, parts, part_width, part_width], up to a factor
  Pointer by_row;       // wide [groups, parts * part_width, 2], scratch
  Pointer mixing;       // Shaped like the covariances, but in the launch's type.

  Traffic traffic() const {
    const int64_t size = area(groups, parts) * area(part_width, part_width);
    return {size, 2 * size};
  }
};

// gradient += strength * |gradient| * direction / |direction|, with norms over a group.
struct AddDirection {
  GroupedRows rows;
  Columns gradient;
  Pointer direction;  // wide [rows, columns]
  float strength;
  Pointer squares;  // wide [groups, 2, columns], scratch

  Traffic traffic() const {
    return {3 * area(rows.rows(), gradient.count), 2 * area(rows.rows(), gradient.count)};
  }
};

}  // namespace headroom::kernels
