#pragma once

#include "kernels/types.h"

// Kernels that move, convert, add and look, with no other arithmetic.
namespace headroom::kernels {

// to = from, or to += from.
struct Copy {
  Pointer from, to;
  int64_t count;
  bool accumulate;
};

struct Narrow {
  Pointer from;  // wide
  Pointer to;
  int64_t count;
};

// to += from.
struct AddToWide {
  Pointer from;
  Pointer to;  // wide
  int64_t count;
};

// [matrices, rows, columns] to [matrices, columns, rows].
struct Transpose {
  static constexpr bool kHasOverrides = true;

  Pointer from, to;
  int matrices, rows, columns;
  bool accumulate;
};

// to[i] = from[index[i]] or, when scattering, to[index[i]] = from[i], for distinct indices.
struct MoveRows {
  Pointer from, to;
  const int32_t* index;
  int rows, width;
  bool scatter;
};

// Adds the sum of each segment's rows to `sums`.
struct AddColumnSums {
  Pointer matrix;  // [segments * rows, stride]
  Pointer sums;    // wide [segments, columns]
  int segments, rows, columns, stride;
};

// Each team looks at a part of the values, and sets its flag to 1 if any is NaN or, unless they
// are allowed, infinite; and otherwise to 0.
struct FindNonFinite {
  static constexpr int kRun = 4096, kMostTeams = 1024;

  Pointer values;
  int64_t count;
  bool allow_infinity;
  int32_t* flags;  // [teams()]

  int teams() const { return count < kRun * kMostTeams ? ceil_div<int>(count, kRun) : kMostTeams; }
};

// Each team adds its part of the words to its own sum, modulo 2^32. Any one flipped bit changes the
// total.
struct SumWords {
  static constexpr int kRun = 2048, kTeams = 4096;

  const uint32_t* words;
  int64_t count;
  uint32_t* sums;  // [kTeams], added to
};

// The gradient of a lookup: table_gradient[index[i]] += gradient[i], for any indices but `frozen`.
struct AddRowsByIndex {
  Pointer gradient;        // [rows, width]
  Pointer table_gradient;  // wide [entries, width]
  const int32_t* index;
  int rows, entries, width, frozen;
};

}  // namespace headroom::kernels
