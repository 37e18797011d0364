#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "data/prepare/entry_workers.h"

namespace headroom::data {

// What one pass over the sources' lists tells, with no audio decoded.
struct Survey {
  // Refuses a source with no entries, and one whose audio is all somewhere else.
  explicit Survey(const Sources& sources);

  int64_t entries = 0, broken = 0;
  // Of each source, the first entry whose features can be read.
  std::vector<std::pair<Entry, StoredFeatures>> features;

 private:
  void add(const Source& source);
};

}  // namespace headroom::data
