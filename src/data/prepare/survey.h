#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "data/prepare/entry_workers.h"

namespace headroom::data {

// The result of one pass over the sources' manifests, with no audio decoded.
struct Survey {
  // Refuses a source that has no entries, or none of whose audio files can be found.
  explicit Survey(const Sources& sources);

  int64_t entries = 0, broken = 0;
  // For each source with stored features, the first entry whose features can be read.
  std::vector<std::pair<Entry, StoredFeatures>> features;

 private:
  void add(const Source& source);
};

}  // namespace headroom::data
