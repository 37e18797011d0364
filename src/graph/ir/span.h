#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace headroom::graph {

// A range of the flat parameter buffers.
struct Span {
  int64_t first = 0, count = 0;

  int64_t end() const { return first + count; }
  Span overlap(Span other) const {
    const int64_t from = std::max(first, other.first);
    return {from, std::max<int64_t>(0, std::min(end(), other.end()) - from)};
  }
};

// A span that a rank holds, and where it begins in that rank's own buffer.
struct Slice : Span {
  int64_t start = 0;
};

// The index of the span that contains `offset`, among spans in ascending order.
template <class Spans>
int index_of_span(const Spans& spans, int64_t offset) {
  const auto is_before = [&](const Span& span) { return span.end() <= offset; };
  return static_cast<int>(std::ranges::partition_point(spans, is_before) - spans.begin());
}

// Where the element at flat `offset` lies in a rank's buffer. One of the slices must contain it.
inline int64_t place_of(std::span<const Slice> slices, int64_t offset) {
  const Slice& slice = slices[index_of_span(slices, offset)];
  return slice.start + offset - slice.first;
}

}  // namespace headroom::graph
