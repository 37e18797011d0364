#include "run/shared_model.h"

#include "base/log.h"
#include "base/units.h"
#include "comm/watchdog.h"
#include "plan/memory_plan.h"
#include "run/device_room.h"

namespace headroom::run {

namespace {

// Weights that only just fit would leave no room for long utterances.
bool is_tight(int64_t room, int64_t weight_bytes) { return room < std::min(kGiB, weight_bytes); }

}  // namespace

bool needs_sharding(const comm::World& world, const comm::Placement& placement,
                    const plan::MemoryConfig& memory, const graph::ParameterSet& parameters,
                    int64_t reserved) {
  using Sharding = plan::MemoryConfig::Sharding;
  if (world.size() == 1 || memory.sharding == Sharding::kOff) return false;
  bool is_short = memory.sharding == Sharding::kWeights;
  world.together([&] {
    const DeviceRoom room(placement);
    const int64_t weights = parameters.count() * size_of(placement.type);
    const int64_t margin = plan::device_margin(placement.device->kind(), 1, room.library_bytes);
    is_short |= is_tight(
        limits_of(world, memory, placement, room).device - margin - reserved - weights, weights);
  });
  return world.any(is_short);
}

SharedModel::SharedModel(const comm::World& world, const comm::Placement& placement,
                         const plan::MemoryConfig& memory, const graph::ParameterSet& parameters,
                         const graph::Graph& graph, bool backward, bool replicated,
                         int64_t reserved)
    : world_(world),
      sharers_(replicated && world.size() > 1 ? comm::World::only_self() : world),
      partition_(parameters, &graph, optim::StatePlacement::weights_over(sharers_.size()),
                 sharers_.size(), backward),
      mesh_(sharers_, sharers_.size(), *placement.device,
            comm::open_collectives(sharers_, *placement.device, placement.shares_gpus)) {
  Device& device = *placement.device;
  const bool may_call_others =
      world.is_part() && memory.sharding != plan::MemoryConfig::Sharding::kOff;
  if (may_call_others && std::max(memory.device.size(), memory.host.size()) > 1)
    throw NeedsAllRanks{};
  int64_t limit = 0, fixed = 0;
  world.together([&] {
    const DeviceRoom room(placement);
    limit = limits_of(world, memory, placement, room).device;
    fixed = reserved + plan::device_margin(device.kind(), sharers_.size(), room.library_bytes) +
            partition_.weight_bytes(placement.type) + partition_.gradient_bytes(placement.type);
  });
  if (may_call_others && is_tight(limit - fixed, partition_.weight_bytes(placement.type)))
    throw NeedsAllRanks{};
  world.together([&] {
    if (fixed >= limit) {
      refuse("the model needs more than {}, and the device has {}. Raise memory.device, {}.",
             format_bytes(fixed), format_bytes(limit),
             sharers_.size() > 1 ? "or start more ranks"
             : world.size() > 1  ? "or leave memory.sharding on auto"
                                 : "set device=cpu, or start several ranks with mpirun, which then "
                                   "divide the weights");
    }
    arena_limit_ = limit - fixed;
    state_ = std::make_unique<graph::ModelState>(device,
                                                 partition_.shape(placement.type, sharers_.rank()));
    if (sharers_.size() == 1) return;
    lender_ = std::make_unique<optim::ShardedWeights>(*state_, partition_, mesh_);
    log::info("the weights are sharded over {} ranks", world.size());
  });
}

void SharedModel::on_leader(const std::function<void()>& work) const {
  // The other ranks hear nothing while rank 0 searches or reads audio. Its own watchdog covers that
  // and them, so theirs is only for a rank 0 that has stopped altogether.
  constexpr double kPatience = 10;
  std::optional<comm::Watchdog> patient;
  if (!world_.leads())
    patient.emplace(world_.rank(), kPatience * comm::Watchdog::present_timeout());
  std::exception_ptr failure;
  try {
    if (world_.leads()) work();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  if (lender_) world_.abort_on_own_error([&] { lender_->finish(); });
  world_.together([&] {
    if (failure) std::rethrow_exception(failure);
  });
}

}  // namespace headroom::run
