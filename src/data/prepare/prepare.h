#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/stopwatch.h"
#include "base/units.h"
#include "data/features/front_end.h"
#include "data/prepare/entry_workers.h"
#include "data/sources/source_options.h"
#include "data/store/store.h"
#include "formats/schema.h"
#include "io/files.h"

namespace headroom::data {

class Report;
class Staging;
struct ImportPart;
struct Survey;

// What to do about entries that cannot be used.
enum class OnBad { kStop, kSkip };

// Binds the key `data.on_bad`.
void declare_on_bad(Schema& schema, OnBad& on_bad);

struct PrepareOptions {
  std::vector<fs::path> sources;
  fs::path out;
  // Without a front end, the store holds waveforms, or the sources' features if they have no audio.
  std::optional<FrontEndConfig> front_end;
  OnBad on_bad = OnBad::kStop;
  int threads = 1;
  int64_t shard_bytes = 256 * kMiB;  // A rank holds one shard in memory.
  SourceOptions source_options;
  // The store and its rejects file will be deleted, so messages must list all the bad entries.
  bool is_temporary = false;
  EntryFilter filter;
  uint64_t filter_checksum = 0;  // Of all that the filter's verdicts depend on.
};

// What rank 0 tells the others.
struct ImportPlan {
  struct Facts {
    std::optional<FrontEndConfig> front_end;
    uint64_t recipe = 0, attempt = 0;  // See ImportPart.
    int64_t entries = 0;
    bool is_finished = false;
  } facts;
  std::vector<EntryRange> to_do;  // Ascending.
};

// Imports sources into a store, in phases. The ranks share a file system, and the caller makes
// them wait for each other between the phases. Any phase may refuse, fail or be killed; another
// Preparation then goes on from the shards that are complete.
// The utterances keep the order of the input, whatever the number of ranks and threads.
class Preparation {
 public:
  // Writes nothing.
  explicit Preparation(PrepareOptions options);
  ~Preparation();

  uint64_t sources_checksum() const;
  // Says why the store at `out` does not match these sources and settings, or returns nullopt if it
  // does.
  std::optional<std::string> why_outdated(bool check_audio) const;

  // Runs on rank 0. Refuses broken manifest lines under OnBad::kStop, and an `out` that holds
  // anything but this store or an unfinished import. If the store is already complete, the other
  // phases only verify and repair it.
  ImportPlan begin();
  // Runs on every rank. Bad entries are recorded for finish().
  void write_share(const ImportPlan& plan, int rank, int ranks) const;
  // Runs on rank 0, after every rank has written its share. Refuses or records the bad entries of
  // all ranks, and then publishes the store.
  StoreSummary finish();

 private:
  std::optional<FrontEndConfig> front_end_for(const Survey& survey) const;
  void resume();
  std::vector<ImportPart> all_parts() const;
  Report new_report() const;
  [[noreturn]] void refuse_broken_lines() const;
  [[noreturn]] void refuse_bad_entries(const Report& report, bool any_usable,
                                       std::string_view note = "") const;

  const PrepareOptions options_;
  const Sources sources_;

  // Only on rank 0, from begin() on.
  std::unique_ptr<Staging> staging_;
  ImportPlan plan_;
  Catalog catalog_;
  std::vector<ImportPart> resumed_;
  Stopwatch stopwatch_;
};

// All the phases, in one process.
StoreSummary prepare(PrepareOptions options);

}  // namespace headroom::data
