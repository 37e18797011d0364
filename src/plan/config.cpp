#include "plan/config.h"

#include "base/error.h"

namespace headroom::plan {
namespace {

int64_t limit_of(std::string_view key, const std::vector<int64_t>& limits, int rank, int ranks) {
  if (limits.empty()) return 0;
  if (limits.size() > 1 && std::ssize(limits) != ranks) {
    refuse("{} lists {} sizes for {} ranks. Give one size, or one for each rank.", key,
           limits.size(), ranks);
  }
  return std::max<int64_t>(limits[limits.size() > 1 ? rank : 0], 1);
}

}  // namespace

void MemoryConfig::declare(Schema& schema) {
  schema.add_sizes("memory.device", device,
                   "Most that a rank may use on its device; one size, or a list by rank");
  schema.add_sizes("memory.host", host, "Most host RAM for a rank, likewise");
  schema.add_choice("memory.sharding", sharding, {"auto", "on", "off", "weights"},
                    "on divides the optimizer's state among ranks; weights divides the weights and "
                    "gradients too");
  schema.add("memory.sharding_group", sharding_group, {0, 1e6},
             "Ranks that divide one copy between them; 0 lets the planner choose");
  schema.add("memory.recompute", recompute, "Compute blocks again instead of keeping activations");
  schema.add("memory.offload", offload, "Keep the optimizer's state in host memory");
  schema.add_choice("memory.on_oom", on_oom, {"retry", "skip", "stop"},
                    "retry works in smaller pieces, and skips only what still fails");
  schema.add("memory.max_skipped", max_skipped, {0, 1},
             "Share of the run's audio that may be skipped before it stops");
  schema.add("memory.assumed_seconds", assumed_seconds, {0.1, 10800},
             "Length of an utterance for `plan` and `bench step`, where there is no data");
}

int64_t MemoryConfig::device_limit(int rank, int ranks) const {
  return limit_of("memory.device", device, rank, ranks);
}

int MemoryConfig::largest_group(int ranks) const {
  if (!group_suits(ranks)) {
    refuse(
        "memory.sharding_group={} does not divide the {} ranks. Give a size that does, or 0 to let "
        "the planner choose.",
        sharding_group, ranks);
  }
  return sharding_group == 0 ? ranks : std::min(sharding_group, ranks);
}

int64_t MemoryConfig::host_limit(int rank, int ranks) const {
  return limit_of("memory.host", host, rank, ranks);
}

}  // namespace headroom::plan
