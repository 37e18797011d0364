#include <algorithm>

#include "base/stopwatch.h"
#include "bench/benchmarks.h"
#include "comm/collectives.h"

namespace headroom::bench {

Transfers time_collectives(const comm::World& world, const comm::PlacementConfig& config,
                           int64_t most_bytes, int repeats) {
  using comm::Collectives;
  struct Kind {
    const char* name;
    void (Collectives::*post)(Pointer, int64_t, DType);
    int passes;  // How many times the data crosses each link.
  };
  const comm::Placement placement = comm::place(world, config);
  Device& device = *placement.device;
  const auto collectives = comm::open_collectives(world, device, placement.shares_gpus);
  const int ranks = world.size();
  const auto count_of = [&](int64_t bytes) {
    return round_up<int64_t>(bytes / size_of(DType::kF32), ranks);
  };
  Memory memory;
  world.together([&] {
    memory = device.allocate(count_of(most_bytes) * size_of(DType::kF32));
    device.zero(memory.data(), memory.bytes());
  });

  Transfers transfers{device.name(), device.kind() == DeviceKind::kCuda ? "NCCL" : "MPI"};
  for (const Kind& kind : {Kind{"all_reduce", &Collectives::all_reduce, 2},
                           Kind{"reduce_scatter", &Collectives::reduce_scatter, 1},
                           Kind{"all_gather", &Collectives::all_gather, 1}}) {
    for (int64_t size = 1024; size <= most_bytes; size *= 4) {
      const int64_t count = count_of(size);
      std::vector<double> seconds;
      for (int repeat = 0; repeat <= repeats; ++repeat) {
        world.together([&] { device.synchronize(); });
        const Stopwatch stopwatch;
        ((*collectives).*kind.post)(memory.data(), count, DType::kF32);
        collectives->wait();
        const std::vector<double> by_rank = world.gather(stopwatch.seconds());
        if (repeat > 0) seconds.push_back(*std::max_element(by_rank.begin(), by_rank.end()));
      }
      const int64_t bytes = count * size_of(DType::kF32);
      const double time = median(seconds);
      transfers.rows.push_back(
          {kind.name, bytes, time,
           static_cast<double>(bytes) * kind.passes * (ranks - 1) / ranks / time});
    }
  }
  return transfers;
}

}  // namespace headroom::bench
