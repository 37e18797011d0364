#pragma once

#include "comm/world.h"
#include "data/prepare/prepare.h"

namespace headroom::run {

// Collective: the ranks share the work.
data::StoreSummary prepare_store(const comm::World& world, const data::PrepareOptions& options);

// Collective. Stores among `options.sources` stay as they are. Each run of other sources becomes a
// store under `options.out`, which is made again when its sources change, if `may_replace`.
std::vector<fs::path> stores_for(const comm::World& world, const data::PrepareOptions& options,
                                 bool may_replace);

// Collective. The same with a store for each source, so that each can have a score of its own.
std::vector<fs::path> store_for_each(const comm::World& world, const data::PrepareOptions& options);

}  // namespace headroom::run
