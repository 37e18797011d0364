#pragma once

#include "kernels/launch/column_sums.h"
#include "kernels/nn/grouped_rows.h"

namespace headroom::kernels {

struct RowsOfGroup {
  GroupedRows rows;
  HEADROOM_PORTABLE IndexRange operator()(int group) const {
    return {rows.first(group), rows.first(group + 1)};
  }
};

// segment_column_sums, with a segment for each group.
template <class Result, class Terms, class Finish>
void group_column_sums(const Launcher& launch, const GroupedRows& rows, int columns, Terms terms,
                       Finish finish) {
  segment_column_sums<Result>(launch, {rows.groups(), rows.rows() / rows.groups(), columns},
                              RowsOfGroup{rows}, terms, finish);
}

// Sums `terms(group, row)(column)` over each group's rows, and adds the sums to the gradient of the
// parameter `values` by the rule of LimitedGradient.
template <class T, class Terms>
void add_limited_gradient(const Launcher& launch, const GroupedRows& rows, Pointer values, int size,
                          const LimitedGradient& limited, Terms terms) {
  using W = Wide<T>;
  group_column_sums<Sums<W, 1>>(launch, rows, size, terms,
                                [=] HEADROOM_DEVICE(int group, int c, const Sums<W, 1>& sum) {
                                  limited.by_group.row<W>(group, size)[c] = sum.of[0];
                                });
  launch.elements(size, [=] HEADROOM_DEVICE(int64_t c) {
    const W value = values.as<T>()[c];
    W total = 0;
    for (int group = 0; group < rows.groups(); ++group) {
      const W part = limited.by_group.row<W>(group, size)[c];
      const bool strays = part > 0 ? value < limited.low : value > limited.high;
      total += strays ? -part : part;
    }
    limited.gradient.as<W>()[c] += total;
  });
}

}  // namespace headroom::kernels
