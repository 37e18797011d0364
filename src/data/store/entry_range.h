#pragma once

#include <cstdint>

namespace headroom::data {

// A half-open range of entries. Entries are numbered from 0 across all the sources, including bad
// entries.
struct EntryRange {
  int64_t first = 0, end = 0;

  int64_t size() const { return end - first; }
};

}  // namespace headroom::data
