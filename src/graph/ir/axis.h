#pragma once

#include <algorithm>
#include <cstdint>
#include <variant>

namespace headroom::graph {

class Sizes;

// A symbolic number of rows. It is made of parts that lie end to end: as a rule, one part for each
// utterance.
struct Axis {
  int id = -1;
  explicit operator bool() const { return id >= 0; }
  bool operator==(const Axis&) const = default;
};

// The lengths come with each micro-batch, as BatchShape::lengths[index].
struct InputLength {
  int index;
  bool operator==(const InputLength&) const = default;
};

// Each part's length is the number of utterances in one group.
struct GroupSize {
  bool operator==(const GroupSize&) const = default;
};

// max((scale * n + offset) / divisor, least), rounded down, where n is the length of the same part
// of `base`. On an axis with a single part, n is the longest part of `base`. Without `base`, n is
// 0.
struct AffineLength {
  Axis base;
  int64_t scale = 1, offset = 0, divisor = 1, least = 1;

  int64_t of(int64_t n) const { return std::max((scale * n + offset) / divisor, least); }
  bool operator==(const AffineLength&) const = default;
};

// A length that a function computes, for an op's own storage whose size is not affine, such as a
// lattice.
struct ComputedLength {
  const char* name;
  int64_t (*compute)(const ComputedLength& self, const Sizes& sizes, int part);
  Axis first, second;  // `first`, `second` and `number` are the function's arguments.
  int number = 0;

  bool operator==(const ComputedLength&) const = default;
};

using Length = std::variant<InputLength, GroupSize, AffineLength, ComputedLength>;

struct AxisInfo {
  enum class Parts { kUtterances, kGroups, kOne };
  Parts parts;
  Length length;
  bool indexed = false;  // Kernels can ask which part a row is in.

  bool operator==(const AxisInfo&) const = default;
};

}  // namespace headroom::graph
