#pragma once

#include <numeric>

#include "kernels/types.h"

// Kernels that move, convert, add and look, with no other arithmetic.
namespace headroom::kernels {

// to = from, or to += from.
struct Copy {
  Pointer from, to;
  int64_t count;
  bool accumulate;

  Traffic traffic() const { return {count * (accumulate ? 3 : 2)}; }
};

struct Narrow {
  Pointer from;  // wide
  Pointer to;
  int64_t count;

  Traffic traffic() const { return {count, count}; }
};

// to += from.
struct AddToWide {
  Pointer from;
  Pointer to;  // wide
  int64_t count;

  Traffic traffic() const { return {count, 2 * count}; }
};

struct StridedMatrix {
  Pointer first;
  int rows, columns, stride;
};

// to = from, or to += from, where `from` is cut or padded with zeros to the size of `to`.
struct CopyMatrix {
  StridedMatrix from, to;
  bool accumulate;

  Traffic traffic() const { return {area(to.rows, to.columns) * (accumulate ? 3 : 2)}; }
};

// Sets several ranges of a buffer to zero. It takes wide types only.
struct ClearRanges {
  static constexpr int kMost = 160, kRun = 1024;

  Pointer buffer;
  int count = 0;
  int64_t firsts[kMost], sizes[kMost];
  int runs_before[kMost + 1] = {};  // A team clears a run of up to kRun elements.

  void add(int64_t first, int64_t size) {
    firsts[count] = first;
    sizes[count] = size;
    runs_before[count + 1] = runs_before[count] + static_cast<int>(ceil_div<int64_t>(size, kRun));
    ++count;
  }

  Traffic traffic() const { return {std::accumulate(sizes, sizes + count, int64_t{0})}; }
};

// [matrices, rows, columns] to [matrices, columns, rows].
struct Transpose {
  static constexpr bool kHasOverrides = true;

  Pointer from, to;
  int matrices, rows, columns;
  bool accumulate;

  Traffic traffic() const { return {area(matrices, rows) * columns * (accumulate ? 3 : 2)}; }
};

// to[i] = from[index[i]] or, when scattering, to[index[i]] = from[i], for distinct indices.
struct MoveRows {
  Pointer from, to;
  const int32_t* index;
  int rows, width;
  bool scatter;

  Traffic traffic() const { return {2 * area(rows, width)}; }
};

// Adds the sum of the rows to a parameter's gradient, `sums`.
struct AddColumnSums {
  Pointer matrix;  // [rows, stride]
  Pointer sums;    // wide [columns]
  int rows, columns, stride;

  Traffic traffic() const { return {area(rows, columns)}; }
};

// The same for each of several matrices of the wide type.
struct AddSegmentSums {
  Pointer matrices;  // [segments, rows, columns]
  Pointer sums;      // [segments, columns]
  int segments, rows, columns;

  Traffic traffic() const { return {area(segments, rows) * columns}; }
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

  Traffic traffic() const {
    return {area(rows, width), 2 * area(rows < entries ? rows : entries, width)};
  }
};

}  // namespace headroom::kernels
