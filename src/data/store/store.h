#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/features/front_end.h"
#include "data/store/entry_range.h"
#include "formats/settings.h"
#include "io/files.h"

// A store is a folder of immutable HDF5 shards, and a catalog that lists them. The catalog is
// written last: without it, the folder is not a store.
namespace headroom::data {

inline constexpr int kStoreVersion = 1;
inline constexpr const char* kCatalogFile = "store.json";
inline constexpr const char* kRejectsFile = "rejects.jsonl";
inline constexpr const char* kStampsFile = "audio.stamps";
inline constexpr const char* kStagingFolder = "unfinished-import";
inline constexpr const char* kShardRemedy =
    "Copy it again, or mend it by running the store's `headroom prepare` again.";

struct StoreSummary {
  int64_t utterances = 0;
  double seconds = 0;
  int64_t skipped = 0;  // Bad entries, left out under data.on_bad=skip.
  int64_t bytes = 0;
  int64_t filtered = 0;  // Good entries that a filter has left out.

  StoreSummary& operator+=(const StoreSummary& other);
};

struct ShardRecord {
  std::string file;
  uint64_t checksum = 0;  // The checksum of its utterances' lengths and checksums.
  EntryRange entries;     // The source entries that the shard was made from.
};

struct Catalog {
  Settings front_end;    // Empty in a store of waveforms.
  uint64_t sources = 0;  // The checksum of the manifests.
  StoreSummary summary;
  std::vector<ShardRecord> shards;  // In the utterances' order.
  int64_t untranscribed = 0;        // Utterances whose source gave no transcript.
};

std::string shard_file(size_t number);

bool is_store(const fs::path& path);
// Refuses a folder that holds an unfinished import, and a path to a single file inside a store.
void refuse_if_part_of_store(const fs::path& path);

// Refuses a folder that is not a store, or is of a newer format.
Catalog read_catalog(const fs::path& store);
void write_catalog(const fs::path& store, const Catalog& catalog);

// Refuses a store that holds utterances without transcripts, which would count as silence.
void require_transcribed(const fs::path& store);

// The settings that stored features depend on.
Settings stored_settings(const FrontEndConfig& front_end);
// The width of a store's features, or nullopt for a store of waveforms.
std::optional<int> mel_bins_of(const Catalog& catalog);

}  // namespace headroom::data
