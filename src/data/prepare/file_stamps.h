#pragma once

#include <cstdint>
#include <vector>

#include "data/prepare/entry_workers.h"

namespace headroom::data {

// The sizes and times of the files that the sources' entries need: of as many as a cluster's file
// system answers for quickly, and of a sample of the rest.
class FileStamps {
 public:
  struct Change {
    EntryRange entries;  // That need the file.
    fs::path file;
  };

  // Compares the files with what save() wrote to `earlier`, if that is there. One that has gone
  // has not changed: a store outlives its audio.
  FileStamps(const Sources& sources, const fs::path& earlier);

  // In the entries' order.
  const std::vector<Change>& changes() const { return changes_; }
  void save(const fs::path& file) const;

 private:
  std::vector<uint64_t> stamps_;  // 0 for a file that is not there.
  std::vector<Change> changes_;
};

}  // namespace headroom::data
