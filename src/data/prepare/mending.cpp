#include "data/prepare/mending.h"

#include <random>

#include "base/error.h"
#include "base/log.h"
#include "data/prepare/conversion.h"
#include "data/prepare/progress_line.h"
#include "data/prepare/staging.h"
#include "io/names.h"

namespace headroom::data {
namespace {

std::vector<ShardRecord> damaged_shards(const fs::path& store, const Catalog& catalog, int rank,
                                        int ranks) {
  const std::optional<int> mel_bins = mel_bins_of(catalog);
  ProgressLine progress("verifying " + store.string(), catalog.summary.utterances / ranks + 1);
  std::vector<ShardRecord> damaged;
  for (size_t i = rank; i < catalog.shards.size(); i += ranks) {
    const ShardRecord& record = catalog.shards[i];
    try {
      read_shard(store / record.file, mel_bins, record.checksum, [&](const StoredUtterance& each) {
        progress.count(ranks * each.length.seconds());
      });
    } catch (const IoError&) {
      throw;
    } catch (const Error&) {
      damaged.push_back(record);
    }
  }
  return damaged;
}

// A run may be reading the store, so the shard is replaced atomically.
void replace_shard(const fs::path& store, const ShardRecord& record, ShardBuilder& shard) {
  const fs::path file = store / record.file;
  if (shard.index().checksum() != record.checksum) {
    refuse(
        "{}: this shard is damaged, and its audio is gone or no longer gives the same values. Copy "
        "the shard again, or remove the store and prepare it again.",
        file.string());
  }
  make_folder(store / kStagingFolder);
  const fs::path made = store / kStagingFolder / fmt::format("{:x}.h5", std::random_device()());
  shard.write(made);
  io::rename(made, file);
  sync_to_disk(store);
  log::warn("{} was damaged or missing, and has been made again", file.string());
}

}  // namespace

void mend_share(const PrepareOptions& options, const Sources& sources, int rank, int ranks) {
  const Catalog catalog = read_catalog(options.out);
  const std::vector<ShardRecord> damaged = damaged_shards(options.out, catalog, rank, ranks);
  if (damaged.empty()) return;

  std::optional<FrontEndConfig> front_end;
  if (!catalog.front_end.empty()) front_end = configured<FrontEndConfig>(catalog.front_end);
  std::vector<EntryRange> ranges;
  ranges.reserve(damaged.size());
  for (const ShardRecord& record : damaged) ranges.push_back(record.entries);
  ShardBuilder shard(front_end, options.shard_bytes);
  auto record = damaged.begin();
  const auto deliver = [&](ReadEntry& read) {
    if (!read.entry.problem) shard.add(read.take_utterance());
    if (read.number + 1 == record->entries.end) replace_shard(options.out, *record++, shard);
  };
  read_entries(sources,
               catalog.summary.utterances + catalog.summary.skipped + catalog.summary.filtered,
               ranges, {Conversion(front_end), deliver, options.threads, 0, options.filter});
}

}  // namespace headroom::data
