#include "comm/collectives.h"

#include <mpi.h>

#include <deque>

#include "comm/heartbeat.h"

#if HEADROOM_HAS_CUDA
#include "comm/cuda/nccl_collectives.h"
#endif

namespace headroom::comm {
namespace {

class Alone final : public Collectives {
 public:
  void all_reduce(Pointer /*data*/, int64_t /*count*/, DType /*type*/) override {}
  void reduce_scatter(Pointer /*data*/, int64_t /*count*/, DType /*type*/) override {}
  void all_gather(Pointer /*data*/, int64_t /*count*/, DType /*type*/) override {}
  void poll() override {}
  void wait() override {}
};

class MpiCollectives final : public Collectives {
 public:
  explicit MpiCollectives(const World& world)
      : world_(world), communicator_(MPI_Comm_f2c(world.communicator())) {}

  void all_reduce(Pointer data, int64_t count, DType type) override {
    MPI_Iallreduce(MPI_IN_PLACE, data.address, static_cast<int>(count), real(type), MPI_SUM,
                   communicator_, &next().request);
  }

  void reduce_scatter(Pointer data, int64_t count, DType type) override {
    const int slice = static_cast<int>(count / world_.size());
    Pending& pending = next();
    pending.result = data;
    pending.result_bytes = slice * size_of(type);
    MPI_Ireduce_scatter_block(MPI_IN_PLACE, data.address, slice, real(type), MPI_SUM, communicator_,
                              &pending.request);
  }

  void all_gather(Pointer data, int64_t count, DType type) override {
    MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, data.address,
                   static_cast<int>(count / world_.size() * size_of(type)), MPI_BYTE, communicator_,
                   &next().request);
  }

  // Open MPI has no progress thread: its collectives advance only inside its calls.
  void poll() override {
    int done = 0;
    if (!pending_.empty()) MPI_Test(&pending_.front().request, &done, MPI_STATUS_IGNORE);
    if (done != 0) finish_oldest();
  }

  void wait() override {
    while (!pending_.empty()) finish_oldest();
  }

 private:
  struct Pending {
    MPI_Request request = MPI_REQUEST_NULL;
    // MPI leaves a scattered sum at the start of the data, not in the rank's slice.
    Pointer result;
    int64_t result_bytes = 0;
  };

  static MPI_Datatype real(DType type) { return type == DType::kF64 ? MPI_DOUBLE : MPI_FLOAT; }

  Pending& next() {
    if (std::ssize(pending_) == kMaxPendingMpi) finish_oldest();
    heartbeat::count_collective();
    return pending_.emplace_back();
  }

  void finish_oldest() {
    Pending& oldest = pending_.front();
    const heartbeat::Waiting waiting;
    MPI_Wait(&oldest.request, MPI_STATUS_IGNORE);
    if (oldest.result && !world_.leads()) {
      std::memcpy(oldest.result.plus_bytes(world_.rank() * oldest.result_bytes).address,
                  oldest.result.address, oldest.result_bytes);
    }
    pending_.pop_front();
  }

  World world_;
  MPI_Comm communicator_;
  std::deque<Pending> pending_;
};

}  // namespace

std::unique_ptr<Collectives> open_collectives(const World& world, [[maybe_unused]] Device& device,
                                              [[maybe_unused]] bool share_gpu) {
  if (world.size() == 1) return std::make_unique<Alone>();
#if HEADROOM_HAS_CUDA
  if (device.kind() == DeviceKind::kCuda) return open_nccl(world, device, share_gpu);
#endif
  return std::make_unique<MpiCollectives>(world);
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
  collectives.all_gather(sliced, count, DType::kF32);
  collectives.wait();
  values = device.read<float>(whole, DType::kF32, 2 * count);
  int64_t wrong = 0;
  for (int64_t i = 0; i < 2 * count; ++i)
    wrong += values[i] != static_cast<float>(i % 31) * terms ? 1 : 0;
  return wrong;
}

}  // namespace headroom::comm
