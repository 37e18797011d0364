#pragma once

#include <cstdint>
#include <vector>

#include "data/prepare/entry_workers.h"

namespace headroom::data {

// Detects changed input files by a stamp, a hash of a file's size and modification time. Lookups
// are slow on cluster file systems, so beyond a fixed number of files only a sample is stamped.
class FileStamps {
 public:
  struct Change {
    EntryRange entries;  // The entries that need the file.
    fs::path file;
  };

  // Compares the files with the stamps that save() wrote to `earlier`, if that exists. A deleted
  // file does not count as changed, because a store stays valid without its source audio.
  FileStamps(const Sources& sources, const fs::path& earlier);

  // In the entries' order.
  const std::vector<Change>& changes() const { return changes_; }
  void save(const fs::path& file) const;

 private:
  std::vector<uint64_t> stamps_;  // 0 for a file that is not there.
  std::vector<Change> changes_;
};

}  // namespace headroom::data
