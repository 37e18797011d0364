#include "run/datasets.h"

#include <algorithm>

#include "base/log.h"
#include "cluster/agreement.h"
#include "data/prepare/staging.h"

namespace headroom::run {
namespace {

// Returns whether `options.out` is an up-to-date store. An outdated store is withdrawn if
// `may_replace`. Otherwise it is refused, since a run that has begun must keep the same audio.
bool can_reuse(const data::PrepareOptions& options, bool may_replace) {
  if (!data::is_store(options.out)) return false;
  const auto why = data::Preparation(options).why_outdated(may_replace);
  if (!why) return true;
  if (!may_replace) {
    refuse(
        "{}: this is not the data that the run began with: its store {}. Put that back, or start a "
        "new run with model.init set to this one.",
        options.sources.front().string(), *why);
  }
  log::info("preparing {} again, as it {}", options.out.string(), *why);
  data::Staging::withdraw(options.out);
  return false;
}

std::vector<fs::path> open_stores(const comm::World& world, const data::PrepareOptions& options,
                                  bool may_replace, size_t most_in_one) {
  // One rank decides, so that all post the same collectives even if they see different files.
  std::vector<char> is_store(options.sources.size());
  world.on_leader([&] {
    std::transform(options.sources.begin(), options.sources.end(), is_store.begin(),
                   data::is_store);
  });
  world.broadcast(is_store);

  std::vector<fs::path> stores;
  for (size_t next = 0; next < is_store.size();) {
    if (is_store[next] != 0) {
      stores.push_back(options.sources[next++]);
      continue;
    }
    data::PrepareOptions part = options;
    part.out = fmt::format("{}-{}", options.out.string(), stores.size());
    part.sources.clear();
    while (next < is_store.size() && is_store[next] == 0 && part.sources.size() < most_in_one)
      part.sources.push_back(options.sources[next++]);
    bool is_there = false;
    world.on_leader([&] { is_there = can_reuse(part, may_replace); });
    world.broadcast(is_there);
    if (!is_there) prepare_store(world, part);
    stores.push_back(part.out);
  }
  if (options.source_options.transcripts == data::SourceOptions::Transcripts::kUsed)
    world.on_leader([&] { std::ranges::for_each(stores, data::require_transcribed); });
  return stores;
}

}  // namespace

data::StoreSummary prepare_store(const comm::World& world, const data::PrepareOptions& options) {
  std::unique_ptr<data::Preparation> preparation;
  data::ImportPlan plan;
  data::StoreSummary summary;
  uint64_t listed = 0;
  world.patiently([&] {
    preparation = std::make_unique<data::Preparation>(options);
    if (world.size() > 1) listed = preparation->sources_checksum();
  });
  cluster::require_same_contents(world, listed, "data in " + options.sources.front().string());
  world.patiently([&] {
    if (world.leads()) plan = preparation->begin();
  });
  world.broadcast(plan.facts);
  world.broadcast(plan.to_do);
  world.patiently([&] { preparation->write_share(plan, world.rank(), world.size()); });
  world.patiently([&] {
    if (world.leads()) summary = preparation->finish();
  });
  world.broadcast(summary);
  return summary;
}

std::vector<fs::path> stores_for(const comm::World& world, const data::PrepareOptions& options,
                                 bool may_replace) {
  return open_stores(world, options, may_replace, SIZE_MAX);
}

std::vector<fs::path> store_for_each(const comm::World& world,
                                     const data::PrepareOptions& options) {
  return open_stores(world, options, true, 1);
}

}  // namespace headroom::run
