#include <nccl.h>
#include <algorithm>

#include <array>
#include <cstdlib>
#include <map>
#include <memory>
#include <thread>

#include "base/units.h"
#include "tests/simulator/card/capacity.h"
#include "tests/simulator/libraries/nccl/collective.h"
#include "tests/simulator/libraries/runtime/context.h"

namespace headroom::sim::nccl {
namespace {

// NCCL picks an algorithm by the message's size, and each needs buffers of its own. The sizes of
// those buffers and the thresholds between the algorithms are guesses.
constexpr std::array kAlgorithms = {"tree", "NVLS", "ring"};
constexpr int64_t kAlgorithmBytes = 96 * kMiB, kCommunicatorBytes = 96 * kMiB;

const char* algorithm_for(int64_t bytes) {
  return kAlgorithms[bytes < (1 << 10) ? 0 : bytes < (16 << 10) ? 1 : 2];
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

ncclResult_t injected_result(const Call& call) {
  if (context_is_lost() || call.failure() == Failure::kMemory) return ncclUnhandledCudaError;
  return call.fails() ? ncclSystemError : ncclSuccess;
}

// Work that is still queued shares it with the handle.
struct Communicator {
  Communicator(const std::string& name, int rank, int ranks) : link(name, rank, ranks) {}

  bool reserve(const std::string& what, int64_t bytes) {
    if (memory.contains(what)) return true;
    std::optional<Reservation> room = Reservation::take("NCCL " + what, bytes);
    if (room) memory.emplace(what, std::move(*room));
    return room.has_value();
  }

  Link link;
  std::map<std::string, Reservation> memory;
  Moment last_collective;
  bool broken = false, aborted = false;
};

// NCCL refuses two ranks of one host on one card.
bool has_own_card(Link& link) {
  const std::string seat = fmt::format("{} {}", variable("NCCL_HOSTID"), runtime::current_card());
  link.post({seat});
  while (!link.all_have_posted()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  for (int rank = 0; rank < link.ranks(); ++rank) {
    if (rank != link.rank() && link.read(rank).label == seat) return false;
  }
  return true;
}

// Unless NCCL_RUNTIME_CONNECT is 0, NCCL 2.28 connects an algorithm only when it is first used.
bool reserve_at_start(Communicator& communicator) {
  return communicator.reserve("communicator", kCommunicatorBytes) &&
         (variable("NCCL_RUNTIME_CONNECT") != "0" ||
          std::ranges::all_of(kAlgorithms, [&](const char* algorithm) {
            return communicator.reserve(algorithm, kAlgorithmBytes);
          }));
}

int64_t bytes_of(ncclDataType_t type) {
  if (type == ncclInt8 || type == ncclUint8) return 1;
  if (type == ncclBfloat16) return 2;
  if (type != ncclFloat) violation("the simulator lacks NCCL's type {}", static_cast<int>(type));
  return sizeof(float);
}

struct Posting {
  Collective::Kind kind;
  const void* send;
  void* receive;
  size_t count;
  ncclDataType_t type;
  ncclRedOp_t reduction;
};

ncclResult_t post(const char* function, const Posting& p,
                  const std::shared_ptr<Communicator>& communicator, cudaStream_t stream) {
  const Call call(function);
  // A link that fails shows only later, as the communicator's asynchronous error.
  if (call.failure() == Failure::kLost) {
    communicator->broken = true;
  } else if (const ncclResult_t result = injected_result(call); result != ncclSuccess) {
    return result;
  }
  if (p.kind != Collective::Kind::kAllGather && (bytes_of(p.type) == 1 || p.reduction != ncclSum))
    violation("the simulator reduces only by summing floats");
  const int64_t bytes = static_cast<int64_t>(p.count) * bytes_of(p.type);
  if (!communicator->reserve(algorithm_for(bytes), kAlgorithmBytes)) return ncclUnhandledCudaError;

  Collective collective(p.kind,
                        fmt::format("{} of {} x {} bytes", function, p.count, bytes_of(p.type)),
                        p.send, p.receive, bytes, communicator->link, p.type == ncclBfloat16);
  // A communicator's collectives run in the order of the calls, whatever their streams.
  wait_in_stream(stream, communicator->last_collective);
  enqueue(stream, {function, [communicator, collective = std::move(collective)]() mutable {
                     if (communicator->aborted) return Progress::kDone;
                     return communicator->broken ? Progress::kStuck
                                                 : collective.advance(communicator->link);
                   }});
  communicator->last_collective = end_of(stream);
  return ncclSuccess;
}

}  // namespace
}  // namespace headroom::sim::nccl

namespace sim = headroom::sim;
using CollectiveKind = sim::nccl::Collective::Kind;

struct ncclComm {  // NOLINT(readability-identifier-naming)
  std::shared_ptr<sim::nccl::Communicator> shared;
};

ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  switch (result) {
    case ncclSuccess: return "no error";
    case ncclUnhandledCudaError: return "unhandled cuda error";
    case ncclInvalidUsage: return "invalid usage";
    case ncclRemoteError: return "a remote process exited, or the network failed";
    default: return "unhandled system error";
  }
}

const char* ncclGetLastError(ncclComm_t /*communicator*/) { return ""; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  const sim::Call call(__func__);
  if (const ncclResult_t result = sim::nccl::injected_result(call); result != ncclSuccess)
    return result;
  *id = {};
  sim::nccl::Link::create().copy(id->internal, sizeof id->internal - 1);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* handle, int ranks, ncclUniqueId id, int rank) {
  const sim::Call call(__func__);
  if (const ncclResult_t result = sim::nccl::injected_result(call); result != ncclSuccess)
    return result;
  if (rank < 0 || rank >= ranks) return ncclInvalidArgument;
  if (sim::runtime::enter_context() != cudaSuccess) return ncclUnhandledCudaError;
  const auto communicator = std::make_shared<sim::nccl::Communicator>(id.internal, rank, ranks);
  if (!sim::nccl::has_own_card(communicator->link)) return ncclInvalidUsage;
  if (!sim::nccl::reserve_at_start(*communicator)) return ncclUnhandledCudaError;
  sim::keep_streams_moving();
  *handle = new ncclComm{communicator};
  return ncclSuccess;
}

// NCCL user guide, "Destroying a communicator": this waits for the collectives, and ncclCommAbort
// ends them.
ncclResult_t ncclCommDestroy(ncclComm_t handle) {
  const sim::Call call(__func__);
  if (const ncclResult_t result = sim::nccl::injected_result(call); result != ncclSuccess)
    return result;
  sim::wait_on_host(handle->shared->last_collective);
  delete handle;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t handle) {
  const sim::Call call(__func__);
  handle->shared->aborted = true;
  delete handle;
  return sim::nccl::injected_result(call);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t handle, ncclResult_t* error) {
  const sim::Call call(__func__);
  *error = handle->shared->broken ? ncclRemoteError : ncclSuccess;
  return sim::nccl::injected_result(call);
}

ncclResult_t ncclAllReduce(const void* send, void* receive, size_t count, ncclDataType_t type,
                           ncclRedOp_t reduction, ncclComm_t handle, cudaStream_t stream) {
  return sim::nccl::post(__func__,
                         {CollectiveKind::kAllReduce, send, receive, count, type, reduction},
                         handle->shared, stream);
}

ncclResult_t ncclReduceScatter(const void* send, void* receive, size_t count, ncclDataType_t type,
                               ncclRedOp_t reduction, ncclComm_t handle, cudaStream_t stream) {
  return sim::nccl::post(__func__,
                         {CollectiveKind::kReduceScatter, send, receive, count, type, reduction},
                         handle->shared, stream);
}

ncclResult_t ncclAllGather(const void* send, void* receive, size_t count, ncclDataType_t type,
                           ncclComm_t handle, cudaStream_t stream) {
  return sim::nccl::post(__func__,
                         {CollectiveKind::kAllGather, send, receive, count, type, ncclSum},
                         handle->shared, stream);
}
