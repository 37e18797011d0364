#pragma once

#include <cstdint>

#include "kernels/types.h"

namespace headroom {

using kernels::DType;
using kernels::Pointer;

constexpr const char* name_of(DType type) {
  if (is_narrow(type)) return type == DType::kBf16 ? "bf16" : "fp16";
  return type == DType::kF32 ? "fp32" : "fp64";
}

// A row-major matrix in device memory, or a batch of them. Strides count elements.
struct Matrix {
  Pointer data;
  DType type = DType::kF32;
  int64_t rows = 0, columns = 0;  // The logical shape, after any transposition.
  int64_t stride = columns;
  int64_t batch_stride = rows * stride;
  bool transposed = false;

  Matrix t() const { return {data, type, columns, rows, stride, batch_stride, !transposed}; }
  Matrix item(int64_t index) const {
    return {data.plus(index * batch_stride, type),
            type,
            rows,
            columns,
            stride,
            batch_stride,
            transposed};
  }
  // `count` rows from `first`, of a matrix that is not transposed.
  Matrix slice(int64_t first, int64_t count) const {
    return {data.plus(first * stride, type), type, count, columns, stride, batch_stride};
  }
};

// result = a b, summed in the wide type. The result has the type of a and b, or their wide type,
// and is not transposed.
struct Matmul {
  Matrix a, b, result;
  bool accumulate = false;  // Add to the result.
  int batch = 1;
  // [columns], added to every row. It needs `accumulate` off, and a result of the operands' type.
  Pointer bias;
  bool may_use_tf32 = false;  // It matters only for fp32 operands.
};

}  // namespace headroom
