#pragma once

#include <cstdint>

namespace headroom::data {

// Entries are numbered from 0, through all the sources, bad ones too.
struct EntryRange {
  int64_t first = 0, end = 0;

  int64_t size() const { return end - first; }
};

}  // namespace headroom::data
