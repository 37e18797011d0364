#include <algorithm>

#include <fmt/format.h>
#include <cmath>
#include "base/stopwatch.h"
#include "bench/benchmarks.h"
#include "comm/collectives.h"
#include "comm/mesh.h"

namespace headroom::bench {

namespace {

enum class Collective { kAllReduce, kReduceScatter, kAllGather };

constexpr std::array kCollectiveNames = {"all_reduce", "reduce_scatter", "all_gather"};

class Timer {
 public:
  Timer(const comm::World& world, Device& device, int64_t most_bytes, int repeats)
      : world_(world), device_(device), most_bytes_(most_bytes), repeats_(repeats) {
    world.together([&] {
      memory_ = device.allocate(most_bytes + world.size() * size_of(DType::kF32));
      device.zero(memory_.data(), memory_.bytes());
    });
  }

  // Collective. All the sets of `peers` run at once. Returns the GB/s at the largest size.
  double time(Collective kind, const comm::World& peers, comm::Collectives& collectives,
              std::string_view where, std::vector<Transfers::Row>& rows) const {
    const int ranks = peers.size();
    const Pointer data = memory_.data();
    for (int64_t size = 1024; size <= most_bytes_; size *= 4) {
      const int64_t count = round_up<int64_t>(size / size_of(DType::kF32), ranks);
      std::vector<double> seconds;
      for (int repeat = 0; repeat <= repeats_; ++repeat) {
        world_.together([&] { device_.synchronize(); });
        const Stopwatch stopwatch;
        if (kind == Collective::kAllReduce) {
          collectives.all_reduce(data, count, DType::kF32);
        } else if (kind == Collective::kReduceScatter) {
          collectives.reduce_scatter(data, count, DType::kF32);
        } else {
          collectives.all_gather(comm::own_slice(peers, data, count, DType::kF32), data, count,
                                 DType::kF32);
        }
        collectives.wait();
        const int64_t nanoseconds = world_.largest(std::llround(1e9 * stopwatch.seconds()));
        if (repeat > 0) seconds.push_back(1e-9 * static_cast<double>(nanoseconds));
      }
      const int64_t bytes = count * size_of(DType::kF32);
      const int passes = kind == Collective::kAllReduce ? 2 : 1;  // Over each link.
      const double time = median(seconds);
      rows.push_back({fmt::format("{}{}", kCollectiveNames.at(static_cast<size_t>(kind)), where),
                      bytes, time,
                      static_cast<double>(bytes) * passes * (ranks - 1) / ranks / time});
    }
    return rows.back().bus_bytes_per_second / 1e9;
  }

 private:
  const comm::World& world_;
  Device& device_;
  int64_t most_bytes_;
  int repeats_;
  Memory memory_;
};

}  // namespace

Transfers time_collectives(const comm::World& world, const comm::PlacementConfig& config,
                           int node_ranks, int64_t most_bytes, int repeats) {
  const comm::Placement placement = comm::place(world, config);
  Device& device = *placement.device;
  const Timer timer(world, device, most_bytes, repeats);
  auto collectives = comm::open_collectives(world, device, placement.shares_gpus);
  Transfers all{.device = device.name(),
                .library = device.kind() == DeviceKind::kCuda ? "NCCL" : "MPI",
                .node_ranks = node_ranks};
  const double whole = timer.time(Collective::kAllReduce, world, *collectives, "", all.rows);
  for (const Collective kind : {Collective::kReduceScatter, Collective::kAllGather})
    timer.time(kind, world, *collectives, "", all.rows);
  if (node_ranks >= world.size()) {
    all.node_bandwidth = whole;
  } else if (node_ranks == 1 || world.size() % node_ranks != 0) {
    all.network_bandwidth = whole;
  } else {
    const comm::Mesh mesh(world, node_ranks, device, std::move(collectives));
    all.node_bandwidth =
        timer.time(Collective::kAllReduce, mesh.group, *mesh.within, " in nodes", all.rows);
    all.network_bandwidth =
        timer.time(Collective::kAllReduce, mesh.replicas, *mesh.across, " between", all.rows);
  }
  return all;
}

}  // namespace headroom::bench
