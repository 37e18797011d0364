#include "run/device_room.h"

#include "base/log.h"
#include "base/units.h"
#include "device/host.h"

namespace headroom::run {
namespace {

// Measured sizes are rounded to this unit, so that ranks on identical GPUs get identical plans.
constexpr int64_t kUnit = 64 * kMiB;

}  // namespace

int64_t default_cpu_limit(int ranks_on_host) {
  return host::memory_limit() / ranks_on_host * 3 / 4;
}

DeviceRoom::DeviceRoom(const comm::Placement& placement) {
  if (placement.device->kind() != DeviceKind::kCuda) return;
  const int64_t free = placement.device->free_bytes();
  free_bytes = free / placement.sharers / kUnit * kUnit;
  library_bytes =
      round_up(std::max<int64_t>(placement.free_at_start - free, 0) / placement.sharers, kUnit);
}

plan::RankLimits limits_of(const comm::World& world, const plan::MemoryConfig& memory,
                           const comm::Placement& placement, const DeviceRoom& room) {
  const DeviceKind kind = placement.device->kind();

  plan::RankLimits limits{memory.device_limit(world.rank(), world.size()),
                          memory.host_limit(world.rank(), world.size())};
  if (limits.host == 0) limits.host = host::memory_limit() / world.local_size();
  const int64_t available =
      kind == DeviceKind::kCpu ? default_cpu_limit(world.local_size())
                               : room.free_bytes + room.library_bytes + plan::margin_at_start(kind);
  if (limits.device > available && kind == DeviceKind::kCuda) {
    log::warn("memory.device is {}, but only {} is to be had", format_bytes(limits.device),
              format_bytes(available));
    limits.device = available;
  }
  if (limits.device == 0) limits.device = available;
  return limits;
}

}  // namespace headroom::run
