#pragma once

#include "data/prepare/entry_workers.h"
#include "data/prepare/prepare.h"

namespace headroom::data {

// Verifies a rank's share of the shards of the finished store at `options.out`, and rebuilds
// damaged shards from `sources`. Refuses if a rebuilt shard's checksum differs from the original's.
void mend_share(const PrepareOptions& options, const Sources& sources, int rank, int ranks);

}  // namespace headroom::data
