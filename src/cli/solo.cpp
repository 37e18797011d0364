#include "cli/solo.h"

#include "cluster/config.h"
#include "comm/watchdog.h"
#include "run/shared_model.h"

namespace headroom::cli {

ExitStatus run_solo(const comm::World& world, Run run, Words words, bool can_shard) {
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
  // A lone process needs no watchdog: it blocks no other rank, and may just be waiting for a pager.
  if (world.size() == 1 && given.empty()) return run(world, words);

  comm::heartbeat::enter(comm::heartbeat::Phase::kPreparing);
  const comm::Watchdog watchdog(world.rank(), config.timeout_seconds);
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
  if (world.any(shards)) {
    // The other ranks hear nothing while rank 0 searches or reads audio. Its own watchdog covers
    // that and them, so theirs is only for a rank 0 that has stopped altogether.
    constexpr double kPatience = 10;
    const comm::Watchdog sharded(world.rank(),
                                 config.timeout_seconds * (world.leads() ? 1 : kPatience));
    return run(world, words);
  }
  world.broadcast(status);
  return status;
}

}  // namespace headroom::cli
