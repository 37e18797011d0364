#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

// The rows of a tensor, by the groups of utterances that share statistics.
struct GroupedRows {
  Ragged frames;
  Ragged members;  // Partitions the utterances into groups.
  int fold;        // Rows for each frame.

  HEADROOM_PORTABLE int groups() const { return members.utterances; }
  HEADROOM_PORTABLE int rows() const { return frames.rows * fold; }
  HEADROOM_PORTABLE int utterance(int row) const { return frames.owners[row / fold]; }
  HEADROOM_PORTABLE int group(int row) const { return members.owners[utterance(row)]; }
  HEADROOM_PORTABLE int first(int group) const {
    return frames.offsets[members.offsets[group]] * fold;
  }
  HEADROOM_PORTABLE int count(int group) const { return first(group + 1) - first(group); }
};

// Some neighbouring columns of a matrix.
struct Columns {
  Pointer first;
  int count, stride;

  template <class T>
  HEADROOM_PORTABLE T* row(int64_t index) const {
    return first.row<T>(index, stride);
  }
};

// A parameter's gradient, summed over groups, that steers its values back into [low, high]. A
// group's term is negated wherever a descent step along it would move a value further out of that
// range.
struct LimitedGradient {
  Pointer by_group;  // wide [groups, size], scratch
  Pointer gradient;  // wide [size], added to
  float low, high;
};

}  // namespace headroom::kernels
