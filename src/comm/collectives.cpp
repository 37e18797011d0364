#include "comm/collectives.h"
#include "comm/mpi_collectives.h"

#if HEADROOM_HAS_CUDA
#include "comm/cuda/nccl_collectives.h"
#endif

namespace headroom::comm {
namespace {

class Alone final : public Collectives {
 public:
  void all_reduce(Pointer /*data*/, int64_t /*count*/, DType /*type*/) override {}
  void reduce_scatter(Pointer /*data*/, int64_t /*count*/, DType /*type*/) override {}
  void all_gather(Pointer /*own*/, Pointer /*data*/, int64_t /*count*/, DType /*type*/) override {}
  void poll() override {}
  void wait() override {}
};

}  // namespace

std::unique_ptr<Collectives> no_collectives() { return std::make_unique<Alone>(); }

std::unique_ptr<Collectives> open_collectives(const World& world, [[maybe_unused]] Device& device,
                                              [[maybe_unused]] bool share_gpu) {
  if (world.size() == 1) return no_collectives();
#if HEADROOM_HAS_CUDA
  if (device.kind() == DeviceKind::kCuda) return open_nccl(world, device, share_gpu);
#endif
  return open_mpi(world);
}

int64_t count_wrong_sums(const World& world, Collectives& collectives, Device& device) {
  const int64_t count = round_up<int64_t>(140'000, world.size());
  Memory memory;
  world.together([&] { memory = device.allocate(2 * count * size_of(DType::kF32)); });
  const Pointer whole = memory.data();
  const Pointer sliced = whole.plus(count, DType::kF32);
  // Small whole numbers, whose sums are exact in any order.
  const auto term = [](int rank) { return static_cast<float>(rank % 7 + 1); };
  float terms = 0;
  for (int rank = 0; rank < world.size(); ++rank) terms += term(rank);
  std::vector<float> values(2 * count);
  for (int64_t i = 0; i < 2 * count; ++i)
    values[i] = static_cast<float>(i % 31) * term(world.rank());
  device.write<float>(whole, DType::kF32, values);
  collectives.all_reduce(whole, count, DType::kF32);
  collectives.reduce_scatter(sliced, count, DType::kF32);
  collectives.wait();
  collectives.all_gather(own_slice(world, sliced, count, DType::kF32), sliced, count, DType::kF32);
  collectives.wait();
  values = device.read<float>(whole, DType::kF32, 2 * count);
  int64_t wrong = 0;
  for (int64_t i = 0; i < 2 * count; ++i)
    wrong += values[i] != static_cast<float>(i % 31) * terms ? 1 : 0;
  return wrong;
}

}  // namespace headroom::comm
