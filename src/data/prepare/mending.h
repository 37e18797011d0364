#pragma once

#include "data/prepare/entry_workers.h"
#include "data/prepare/prepare.h"

namespace headroom::data {

// Verifies a rank's share of the shards of the finished store at `options.out`, which was made from
// `sources`, and makes the damaged ones again. Refuses if one does not come out as it was.
void mend_share(const PrepareOptions& options, const Sources& sources, int rank, int ranks);

}  // namespace headroom::data
