#pragma once

#include <cstdint>
#include <vector>

#include "data/prepare/findings.h"
#include "data/prepare/statistics.h"
#include "data/sources/source_options.h"

namespace headroom::data {

struct Inspection {
  Statistics statistics;
  Report report;  // The findings in the sources, and the bad entries that the stores left out.
  int64_t skipped = 0;    // The number of bad entries, in both sources and stores.
  int64_t newly_bad = 0;  // The number of bad entries in the sources alone.
  std::string refusal;    // Why `prepare` would refuse a source as a whole, if it would.
};

// Reads all of the stores and sources at `paths`, and writes nothing. Refuses a corrupt shard.
Inspection inspect(const std::vector<fs::path>& paths, const SourceOptions& options,
                   const Tokenizer* tokenizer, int threads);

}  // namespace headroom::data
