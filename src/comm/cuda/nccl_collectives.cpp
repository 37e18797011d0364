#include "comm/cuda/nccl_collectives.h"

#include <nccl.h>

#include <cstdlib>
#include <thread>

#include <optional>
#include "comm/heartbeat.h"
#include "comm/mpi_calls.h"
#include "device/cuda/status.h"

namespace headroom::comm {
namespace {

constexpr std::string_view kOrdering = "to order NCCL's stream";

// NCCL accepts two ranks on one GPU only if it believes that they are on different hosts.
void pretend_separate_hosts(const World& world) {
  setenv("NCCL_HOSTID", fmt::format("headroom-rank-{}", world.rank()).c_str(), 1);
  setenv("NCCL_IB_DISABLE", "1", 0);
  if (world.local_size() >= world.size()) setenv("NCCL_SOCKET_IFNAME", "lo", 0);
}

cuda::Stream urgent_stream() {
  int lowest = 0;
  int highest = 0;
  cuda::check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), kOrdering);
  return cuda::create<cuda::Stream>(kOrdering, cudaStreamCreateWithPriority,
                                    unsigned{cudaStreamNonBlocking}, highest);
}

// An error is not reported here, because the stream's next call gives it again.
bool is_idle(cudaStream_t stream) { return cudaStreamQuery(stream) != cudaErrorNotReady; }

class NcclCollectives final : public Collectives {
 public:
  NcclCollectives(const World& world, Device& device)
      : world_(world), compute_(static_cast<cudaStream_t>(device.queue().stream)) {
    ncclUniqueId id{};
    world.on_leader([&] { check(ncclGetUniqueId(&id), "to start"); });
    world.broadcast(id);
    const heartbeat::Waiting waiting(!world.is_part());
    ncclComm_t connected = nullptr;
    check(ncclCommInitRank(&connected, world.size(), id, world.rank()), "to connect the ranks");
    communicator_ = connected;
  }
  // While an exception propagates, the communicator is aborted, since the other ranks may never
  // answer.
  ~NcclCollectives() override {
    if (communicator_ == nullptr) return;
    (std::uncaught_exceptions() > 0 ? ncclCommAbort : ncclCommDestroy)(communicator_);
  }
  NcclCollectives(const NcclCollectives&) = delete;
  NcclCollectives& operator=(const NcclCollectives&) = delete;

  void all_reduce(Pointer data, int64_t count, DType type) override {
    follow_compute();
    check(ncclAllReduce(data.address, data.address, count,
                        type == DType::kBf16 ? ncclBfloat16 : ncclFloat, ncclSum, communicator_,
                        stream_.get()),
          "in an allreduce");
  }

  void reduce_scatter(Pointer data, int64_t count, DType type) override {
    const int64_t slice = count / world_.size();
    follow_compute();
    check(ncclReduceScatter(data.address, own_slice(world_, data, count, type).address, slice,
                            ncclFloat, ncclSum, communicator_, stream_.get()),
          "in a reduce-scatter");
  }

  void all_gather(Pointer own, Pointer data, int64_t count, DType type) override {
    const int64_t slice_bytes = count / world_.size() * size_of(type);
    follow_compute();
    check(ncclAllGather(own.address, data.address, slice_bytes, ncclInt8, communicator_,
                        stream_.get()),
          "in an all-gather");
  }

  void poll() override {}

  // Polls, because a blocking CUDA call would never notice a link that fails during the wait.
  void wait() override {
    std::optional<heartbeat::Waiting> waiting;
    while (true) {
      // While the card has work of its own, it is not the other ranks that hold this one up.
      if (!waiting && is_idle(compute_)) waiting.emplace(!world_.is_part());
      const cudaError_t progress = cudaStreamQuery(stream_.get());
      ncclResult_t status = ncclSuccess;
      check(ncclCommGetAsyncError(communicator_, &status), "to report its state");
      check(status, "in a collective");
      if (progress != cudaErrorNotReady) return cuda::check(progress, "in a collective");
      std::this_thread::yield();
    }
  }

 private:
  // A rank that misses a collective cannot rejoin the others, so every NCCL error ends the job. The
  // collectives under way are aborted first: freeing memory on the way out would wait for them.
  void check(ncclResult_t status, std::string_view doing) {
    if (status == ncclSuccess) return;
    const std::string message =
        fmt::format("NCCL failed {}: {}. {} {}", doing, ncclGetErrorString(status),
                    ncclGetLastError(nullptr), kNetworkHints);
    if (communicator_ != nullptr) ncclCommAbort(std::exchange(communicator_, nullptr));
    throw Error(ExitStatus::kFault, message);
  }

  // A stream waits for the event's most recent recording, so one event serves all collectives.
  void follow_compute() {
    cuda::check(cudaEventRecord(event_.get(), compute_), kOrdering);
    cuda::check(cudaStreamWaitEvent(stream_.get(), event_.get(), 0), kOrdering);
    note_collective(world_);
  }

  World world_;
  cudaStream_t compute_;
  cuda::Stream stream_ = urgent_stream();
  cuda::Event event_ = cuda::create<cuda::Event>(kOrdering, cudaEventCreateWithFlags,
                                                 unsigned{cudaEventDisableTiming});
  ncclComm_t communicator_ = nullptr;
};

}  // namespace

std::unique_ptr<Collectives> open_nccl(const World& world, Device& device, bool share_gpu) {
  if (share_gpu && !world.is_part()) pretend_separate_hosts(world);
  // Otherwise NCCL connects each algorithm when it first uses it, which may be long after the plan
  // has given the card's memory away, and a rank cannot recover from a failure there.
  setenv("NCCL_RUNTIME_CONNECT", "0", 0);
  return std::make_unique<NcclCollectives>(world, device);
}

}  // namespace headroom::comm
