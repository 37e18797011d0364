#pragma once

#include <cstdint>
#include <optional>

#include "data/prepare/entry_workers.h"
#include "data/prepare/findings.h"
#include "data/store/store.h"

namespace headroom::data {

// What an import has finished of a range of entries: a shard, unless all of them were bad, and a
// record that is written after it. An interrupted import goes on from its parts.
struct ImportPart {
  fs::path record;
  uint64_t recipe = 0;   // The checksum of the sources and the settings.
  uint64_t attempt = 0;  // The start of the import that wrote it.
  EntryRange entries;
  StoreSummary summary;
  uint64_t shard_checksum = 0;

  fs::path shard() const { return fs::path(record).replace_extension(".h5"); }

  void save(const Findings& findings) const;
  // Nothing for a file that is no record, or is damaged.
  static std::optional<ImportPart> load(const fs::path& file);
  Findings load_findings() const;
};

// The names sort by the first entry.
fs::path part_record(const fs::path& folder, uint64_t attempt, int64_t first_entry);
bool is_part_record(const fs::path& file);

}  // namespace headroom::data
