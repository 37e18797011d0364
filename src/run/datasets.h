#pragma once

#include "comm/world.h"
#include "data/prepare/prepare.h"

namespace headroom::run {

// Collective: the ranks share the work.
data::StoreSummary prepare_store(const comm::World& world, const data::PrepareOptions& options);

// Collective. Returns the stores for `options.sources`. A source that is already a store is used as
// it is. Consecutive other sources are prepared into one store, named after `options.out`. If its
// sources have changed since, that store is rebuilt if `may_replace`, and otherwise refused.
std::vector<fs::path> stores_for(const comm::World& world, const data::PrepareOptions& options,
                                 bool may_replace);

// Collective. Like stores_for(), but with one store per source, so that each can be scored
// separately. Outdated stores are always rebuilt.
std::vector<fs::path> store_for_each(const comm::World& world, const data::PrepareOptions& options);

}  // namespace headroom::run
