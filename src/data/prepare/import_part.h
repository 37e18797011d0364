#pragma once

#include <cstdint>
#include <optional>

#include "data/prepare/entry_workers.h"
#include "data/prepare/findings.h"
#include "data/store/store.h"

namespace headroom::data {

// The finished work of an import for one range of entries: a shard (unless every entry was bad),
// and a record file that is written after the shard. An interrupted import resumes from its parts.
struct ImportPart {
  fs::path record;
  uint64_t recipe = 0;   // The checksum of the sources and the settings.
  uint64_t attempt = 0;  // A random id of the import attempt that wrote the part.
  EntryRange entries;
  StoreSummary summary;
  uint64_t shard_checksum = 0;

  fs::path shard() const { return fs::path(record).replace_extension(".h5"); }

  void save(const Findings& findings) const;
  // Returns nullopt for a file that is not a record, or is damaged.
  static std::optional<ImportPart> load(const fs::path& file);
  Findings load_findings() const;
};

// The path of a part's record. Sorting these paths orders the parts by their first entry.
fs::path part_record(const fs::path& folder, uint64_t attempt, int64_t first_entry);
bool is_part_record(const fs::path& file);

}  // namespace headroom::data
