#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace headroom::optim {

// A range of the flat parameter buffers.
struct Span {
  int64_t first = 0, count = 0;

  int64_t end() const { return first + count; }
  Span overlap(Span other) const {
    const int64_t from = std::max(first, other.first);
    return {from, std::max<int64_t>(0, std::min(end(), other.end()) - from)};
  }
};

// Divides the flat buffers into buckets, each reduced by one collective, and each bucket into one
// slice per rank. The boundaries ignore where tensors begin.
class Buckets {
 public:
  Buckets(int64_t parameters_size, int ranks);

  int64_t flat_size() const { return flat_size_; }       // Rounded up, so that slices are equal.
  int64_t share() const { return flat_size_ / ranks_; }  // The total size of one rank's slices.
  int count() const;
  Span bucket(int index) const;
  std::vector<Span> slices(int rank) const;

 private:
  int ranks_;
  int64_t flat_size_, bucket_size_;
};

}  // namespace headroom::optim
