#include "plan/strategy.h"

#include <fmt/format.h>

#include "base/units.h"

namespace headroom::plan {
namespace {

using optim::StatePlacement;
using Sharded = StatePlacement::Sharded;
using Sharding = MemoryConfig::Sharding;

// A simpler placement is kept unless another is estimated to be faster by this factor.
constexpr double kClearlyFaster = 1.05;

int ranks_of(const PlanRequest& request) { return static_cast<int>(request.ranks.size()); }

int64_t arena_limit(const PlanRequest& request, StatePlacement placement, RankLimits limits) {
  return state_of(request, partition_for(request, placement), limits).arena.limit;
}

// The allowed placements, from the fastest to the one that needs least device memory. Each has the
// largest group that is allowed.
std::vector<StatePlacement> placements(const PlanRequest& request) {
  const MemoryConfig& memory = request.memory;
  const int group = memory.largest_group(ranks_of(request));
  // On a CPU, the default device and host limits are shares of the same RAM.
  const bool may_offload =
      memory.offload == Switch::kAuto &&
      (request.planner.platform().device == DeviceKind::kCuda || !memory.device.empty());
  std::vector<StatePlacement> all;
  const auto add = [&](Sharded sharded, bool also_offloaded) {
    all.push_back({sharded, sharded == Sharded::kNothing ? 1 : group, memory.offload == Switch::kOn,
                   request.links.gradient_precision == Links::Precision::kBf16});
    if (!also_offloaded) return;
    all.push_back(all.back());
    all.back().offloaded = true;
  };
  if (memory.sharding == Sharding::kOff ||
      (group == 1 && (memory.sharding == Sharding::kAuto || ranks_of(request) > 1))) {
    add(Sharded::kNothing, may_offload);
  } else if (memory.sharding != Sharding::kAuto) {
    add(memory.sharding == Sharding::kWeights && group > 1 ? Sharded::kWeights
                                                           : Sharded::kOptimizer,
        may_offload);
  } else {
    add(Sharded::kNothing, false);
    add(Sharded::kOptimizer, may_offload);
    const auto without_weights = std::ssize(all);
    add(Sharded::kWeights, may_offload);
    // For a model of very few blocks, the buffers take more than sharding saves.
    if (arena_limit(request, all.back(), {}) <= arena_limit(request, all[without_weights - 1], {}))
      all.resize(without_weights);
  }
  return all;
}

class Chooser {
 public:
  Chooser(const PlanRequest& request, const Demands& demands)
      : request_(request),
        demands_(demands),
        planner_(request.planner),
        ranks_(ranks_of(request)),
        options_(placements(request)) {}

  Strategy choose() {
    const StatePlacement placement = fastest(first_that_fits());
    return {placement, describe(placement) + why_};
  }

 private:
  int64_t shortfall(StatePlacement placement, bool may_recompute) const {
    const optim::Partition partition = partition_for(request_, placement);
    const auto lack = [&](const graph::BatchShape& group, RankLimits limits) {
      return (may_recompute ? planner_.least_bytes(group) : planner_.fastest(group).bytes()) -
             state_of(request_, partition, limits).arena.limit;
    };
    return std::max(lack(demands_.typical_group, demands_.smallest),
                    lack(demands_.hard_group, demands_.largest));
  }

  // Whether a rank's share of a step does not fit in one micro-batch, while the placement `roomier`
  // would more than double the arena.
  bool is_cramped(StatePlacement placement, StatePlacement roomier) const {
    const int64_t limit = arena_limit(request_, placement, demands_.smallest);
    return arena_limit(request_, roomier, demands_.smallest) > 2 * limit &&
           planner_.fastest(demands_.whole_share).bytes() > limit;
  }

  StatePlacement first_that_fits() {
    for (size_t i = 0; i + 1 < options_.size(); ++i) {
      const StatePlacement now = options_[i], next = options_[i + 1];
      // Sharding the optimizer's state costs less than recomputing, and the rest costs more.
      const bool sharding_is_next = next.shards() && !now.shards();
      const bool weights_are_next = next.shards_weights() && !now.shards_weights();
      if (const int64_t lack = shortfall(now, !sharding_is_next); lack > 0) {
        why_ = fmt::format(" Without {}, a rank would be {} short.",
                           sharding_is_next   ? "sharding"
                           : weights_are_next ? "sharded weights"
                                              : "offload",
                           format_bytes(lack));
      } else if (sharding_is_next && is_cramped(now, next)) {
        why_ = " Sharding more than doubles the room for activations.";
      } else if (weights_are_next && !demands_.fits_host(partition_for(request_, now)) &&
                 demands_.fits_host(partition_for(request_, next)) && shortfall(next, true) <= 0) {
        why_ = " The host has no room for the optimizer's state.";
      } else {
        return now;
      }
    }
    return options_.back();
  }

  // On a CPU, whose speed is not known, it counts only the communication.
  double step_seconds(StatePlacement placement) const {
    const optim::Partition partition = partition_for(request_, placement);
    const graph::Platform& platform = planner_.platform();
    if (platform.device == DeviceKind::kCpu)
      return exposed_seconds(partition, platform.type, request_.links, 0, 1);
    const Pace pace =
        fastest_pace(planner_, partition, *request_.card, request_.links, demands_.share,
                     state_of(request_, partition, demands_.smallest).arena.limit);
    if (pace.seconds == 0) return HUGE_VAL;
    return pace.seconds + update_seconds(request_, partition) +
           exposed_seconds(partition, platform.type, request_.links, pace.seconds,
                           pace.micro_batches);
  }

  // The group sizes to try: multiples of a node that divide the ranks, each at least 1.5 times the
  // one before, and then the largest size that is allowed.
  std::vector<int> group_sizes() const {
    std::vector<int> sizes;
    const int node = request_.links.node_ranks;
    for (int size = node; size < ranks_ && request_.memory.sharding_group == 0; size += node) {
      if (size > 1 && ranks_ % size == 0 && (sizes.empty() || 2 * size >= 3 * sizes.back()))
        sizes.push_back(size);
    }
    sizes.push_back(options_.back().group);
    return sizes;
  }

  // The placements to weigh against `given`, from the simplest on. For each size of group, that is
  // the first that fits. If that offloads a GPU's state, sharded weights may be faster.
  std::vector<StatePlacement> rivals_of(StatePlacement given) const {
    const bool is_gpu = planner_.platform().device == DeviceKind::kCuda;
    const bool may_recompute = is_gpu || shortfall(given, false) > 0;
    std::vector<StatePlacement> rivals;
    if (!given.shards()) rivals.push_back(given);
    for (const int group : group_sizes()) {
      // Groups of nodes send less over the network, so they may pay where memory does not need
      // them.
      if (!given.shards() && group == options_.back().group) break;
      for (StatePlacement option : options_) {
        option.group = group;
        if (!option.shards() || shortfall(option, may_recompute) > 0 ||
            !demands_.fits_host(partition_for(request_, option)))
          continue;
        rivals.push_back(option);
        if (!is_gpu || !option.offloaded || request_.memory.offload == Switch::kOn) break;
      }
    }
    return rivals;
  }

  StatePlacement fastest(StatePlacement given) {
    const std::vector<StatePlacement> rivals = rivals_of(given);
    StatePlacement best = given;
    double least = HUGE_VAL;
    for (const StatePlacement& rival : rivals) {
      const double seconds = rivals.size() > 1 ? step_seconds(rival) : HUGE_VAL;
      if (seconds * kClearlyFaster >= least) continue;
      least = seconds;
      best = rival;
    }
    if (best.sharded != given.sharded || best.offloaded != given.offloaded)
      why_ = " Of the strategies that fit, that is estimated to be the fastest.";
    return best;
  }

  std::string describe(StatePlacement placement) const {
    const std::string_view where = placement.offloaded ? "in host memory" : "on the device";
    const std::string among = placement.group == ranks_
                                  ? "split among the ranks"
                                  : fmt::format("split within each of {} groups of {} ranks",
                                                ranks_ / placement.group, placement.group);
    std::string text =
        placement.shards_weights()
            ? fmt::format(
                  "The weights, the gradients and the optimizer's state are sharded ({}), and "
                  "that state is {}.",
                  among, where)
            : fmt::format(
                  "The optimizer's state is {}, {}.",
                  placement.shards() ? fmt::format("sharded ({})", among) : "whole on every rank",
                  where);
    if (!placement.bf16_across_groups || ranks_ == 1) return text;
    return text + (placement.group < ranks_
                       ? " Gradients pass between the copies in bf16."
                       : " There is only one group, so cluster.gradient_precision has no effect.");
  }

  const PlanRequest& request_;
  const Demands& demands_;
  const Planner& planner_;
  int ranks_;
  std::vector<StatePlacement> options_;
  std::string why_;
};

}  // namespace

optim::Partition partition_for(const PlanRequest& request, StatePlacement placement) {
  return {request.parameters, &request.planner.graph(), placement, ranks_of(request)};
}

RankPlan state_of(const PlanRequest& request, const optim::Partition& partition,
                  RankLimits limits) {
  const graph::Platform& platform = request.planner.platform();

  RankPlan rank{
      .limits = limits,
      .weights = partition.weight_bytes(platform.type),
      .gradients = partition.gradient_bytes(platform.type),
      .optimizer = optim::Optimizer::bytes(partition, request.optimizer, platform.type).device,
      .margin = device_margin(platform.device, partition.ranks(), request.library_bytes)};
  if (partition.trained.group() > 1 && partition.trained.replicas() > 1)
    rank.margin += second_communicator_bytes(platform.device, request.communicator_bytes);
  rank.arena.limit = limits.device - rank.margin - rank.state();
  return rank;
}

StatePlacement roomiest_placement(const PlanRequest& request) { return placements(request).back(); }

// The norm and the update each read the gradient, and the update reads and writes its own state.
double update_seconds(const PlanRequest& request, const optim::Partition& partition) {
  const DType type = request.planner.platform().type;
  const optim::Optimizer::Bytes state = optim::Optimizer::bytes(partition, request.optimizer, type);
  const int64_t share = partition.trained.share(), sum = size_of(wide(type));
  const int64_t bytes =
      partition.trained.part(0).count * sum + share * (sum + size_of(type)) + 2 * state.device;
  return request.card->seconds_of_kernel(bytes, 0, 2) +
         request.card->seconds_of_host_copy(state.host);
}

Strategy choose_strategy(const PlanRequest& request, const Demands& demands) {
  return Chooser(request, demands).choose();
}

}  // namespace headroom::plan
