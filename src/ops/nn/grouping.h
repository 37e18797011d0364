#pragma once

#include "graph/runtime/context.h"
#include "kernels/nn/grouped_rows.h"

// What ops on groups of utterances, or on some columns of a tensor, give their kernels.
namespace headroom::ops {

inline kernels::GroupedRows grouped_rows(const graph::Context& c, const graph::Tensor& x) {
  return {c.ragged(x.axis()), c.ragged(graph::Graph::group_members()), x.shape.fold};
}

// `count` wide numbers for each group.
inline Pointer take_by_group(Carver& memory, const graph::Sizes& sizes, int64_t count) {
  return memory.take(sizes.groups() * count, wide(sizes.type()));
}

inline kernels::Columns columns_of(const Matrix& matrix, int first, int count) {
  return {matrix.data.plus(first, matrix.type), count, static_cast<int>(matrix.stride)};
}

}  // namespace headroom::ops
