#include "run/shared_model.h"

#include "base/log.h"
#include "base/units.h"
#include "plan/memory_plan.h"
#include "run/device_room.h"

namespace headroom::run {

SharedModel::SharedModel(const comm::World& world, const comm::Placement& placement,
                         const plan::MemoryConfig& memory, const graph::ParameterSet& parameters,
                         const graph::Graph& graph, bool backward)
    : world_(world),
      partition_(parameters, &graph, optim::StatePlacement::weights_over(world.size()),
                 world.size(), backward),
      mesh_(world, world.size(), *placement.device,
            comm::open_collectives(world, *placement.device, placement.shares_gpus)) {
  Device& device = *placement.device;
  const bool may_call_others =
      world.is_part() && memory.sharding != plan::MemoryConfig::Sharding::kOff;
  if (may_call_others && std::max(memory.device.size(), memory.host.size()) > 1)
    throw NeedsAllRanks{};
  int64_t limit = 0, fixed = 0;
  world.together([&] {
    const DeviceRoom room(placement);
    limit = limits_of(world, memory, placement, room).device;
    fixed = plan::device_margin(device.kind(), world.size(), room.library_bytes) +
            partition_.weight_bytes(placement.type) + partition_.gradient_bytes(placement.type);
  });
  // Weights that only just fit would leave no room for long utterances.
  if (may_call_others && limit - fixed < std::min(kGiB, partition_.weight_bytes(placement.type)))
    throw NeedsAllRanks{};
  world.together([&] {
    if (fixed >= limit) {
      refuse("the model needs more than {}, and the device has {}. Raise memory.device, {}.",
             format_bytes(fixed), format_bytes(limit),
             world.size() > 1 ? "or start more ranks"
                              : "set device=cpu, or start several ranks with mpirun, which then "
                                "divide the weights");
    }
    arena_limit_ = limit - fixed;
    state_ =
        std::make_unique<graph::ModelState>(device, partition_.shape(placement.type, world.rank()));
    if (world.size() == 1) return;
    lender_ = std::make_unique<optim::ShardedWeights>(*state_, partition_, mesh_);
    log::info("the weights are sharded over {} ranks", world.size());
  });
}

void SharedModel::on_leader(const std::function<void()>& work) const {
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
