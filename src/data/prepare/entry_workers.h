#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "data/prepare/findings.h"
#include "data/sources/entry_reader.h"
#include "data/store/entry_range.h"
#include "data/store/shard.h"

namespace headroom::data {

using Sources = std::vector<std::unique_ptr<Source>>;

// An entry, and what was made of its content.
struct ReadEntry {
  int64_t number = 0;
  Entry entry;  // Its `problem` says whether the rest is usable.
  AudioLength length;
  std::vector<float> values;
  std::vector<std::string> remarks;
  double offset = 0;     // As Audio's.
  bool is_long = false;  // It lasts more than EntryWork::most_seconds.

  double seconds() const { return entry.problem ? 0 : length.seconds(); }
  void add_to(Findings& findings) const;
  StoredUtterance take_utterance();
};

// Rejects an entry that is to be left out, with a reason that begins with kFilterReason. It runs
// on many threads.
using EntryFilter = std::function<void(const Content&, const ReadEntry&)>;

struct EntryWork {
  // Sets the length and the values, and may add remarks or reject the entry. Runs on many threads.
  std::function<void(Content, ReadEntry&)> convert;
  // Runs on the caller's thread, in the entries' order, and for bad entries too.
  std::function<void(ReadEntry&)> deliver;
  int threads = 1;
  // If positive, a longer span of an audio file is delivered without being read or converted.
  double most_seconds = 0;
  EntryFilter filter;
};

// Reads the entries in `ranges`, which must be in ascending order. Fails unless the sources have
// exactly `total` entries. An entry's content does not depend on the ranges or the threads.
void read_entries(const Sources& sources, int64_t total, const std::vector<EntryRange>& ranges,
                  const EntryWork& work);

}  // namespace headroom::data
