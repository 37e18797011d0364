#pragma once

#include <cstdint>
#include <vector>

#include "data/prepare/entry_workers.h"
#include "data/prepare/import_part.h"
#include "data/prepare/prepare.h"
#include "data/store/shard.h"

namespace headroom::data {

// Gathers one rank's entries, as they come in order, into parts of about a shard's size.
class ShareWriter {
 public:
  ShareWriter(const ImportPlan::Facts& plan, fs::path folder, int64_t shard_bytes);

  void add(ReadEntry& read);
  // Call it after the last entry.
  void write_part();

 private:
  const ImportPlan::Facts plan_;
  const fs::path folder_;
  const int64_t shard_bytes_;
  ShardBuilder shard_;
  EntryRange entries_;
  Findings findings_;
};

}  // namespace headroom::data
