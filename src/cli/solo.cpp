#include "cli/solo.h"

#include "cluster/config.h"
#include "comm/watchdog.h"
#include "run/shared_model.h"

namespace headroom::cli {

namespace {

// Collective. Takes cluster.timeout_seconds out of the words. A lone process needs no watchdog
// unless that key asks for one: it blocks no other rank, and may just be waiting for a pager.
std::optional<double> take_timeout(const comm::World& world, Words& words) {
  const auto gives_timeout = [](const std::string& word) {
    return word.starts_with("cluster.timeout_seconds=");
  };
  Settings given;
  cluster::ClusterConfig config;
  world.together([&] {
    for (const std::string& word : words) {
      if (gives_timeout(word)) given.push_back(parse_override(word));
    }
    config = configured<cluster::ClusterConfig>(given);
  });
  std::erase_if(words, gives_timeout);
  if (world.size() == 1 && given.empty()) return std::nullopt;
  return config.timeout_seconds;
}

}  // namespace

ExitStatus run_watched(const comm::World& world, Run run, Words words) {
  const std::optional<double> timeout = take_timeout(world, words);
  if (!timeout) return run(world, words);
  comm::heartbeat::enter(comm::heartbeat::Phase::kPreparing);
  const comm::Watchdog watchdog(world.rank(), *timeout);
  return run(world, words);
}

ExitStatus run_solo(const comm::World& world, Run run, Words words, bool can_shard) {
  const std::optional<double> timeout = take_timeout(world, words);
  if (!timeout) return run(world, words);

  comm::heartbeat::enter(comm::heartbeat::Phase::kPreparing);
  const comm::Watchdog watchdog(world.rank(), *timeout);
  ExitStatus status{};
  bool shards = can_shard && std::ranges::count(words, "memory.sharding=weights") > 0;
  world.patiently([&] {
    try {
      if (world.leads() && !shards)
        status = run(world.size() > 1 ? comm::World::only_self() : comm::World(), words);
    } catch (const run::NeedsAllRanks&) {
      shards = true;
    }
  });
  if (world.any(shards)) return run(world, words);
  world.broadcast(status);
  return status;
}

}  // namespace headroom::cli
