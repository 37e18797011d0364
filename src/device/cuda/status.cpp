#include "device/cuda/status.h"

#include "base/outcome.h"
#include "base/units.h"
#include "device/memory.h"

namespace headroom::cuda {
namespace {

constexpr int64_t kRoomToLoadKernels = 128 * kMiB;

enum class Cause { kMemory, kUnsaid, kOther };

[[noreturn]] void raise(Cause cause, std::string_view library, std::string_view doing,
                        std::string_view reason, int64_t bytes) {
  size_t free = 0;
  size_t total = 0;
  // cudaMemGetInfo fails if the context is lost, and the GPU then does not count as full.
  const bool is_full = cause == Cause::kUnsaid && cudaMemGetInfo(&free, &total) == cudaSuccess &&
                       free < kRoomToLoadKernels;
  cudaGetLastError();  // Clears the error, or the runtime would report it after the next launch.
  if (cause == Cause::kMemory) {
    throw OutOfMemory(fmt::format("{} ran out of memory {}{}", library, doing,
                                  bytes > 0 ? " (" + format_bytes(bytes) + ")" : ""),
                      bytes);
  }
  const std::string what = fmt::format("{} failed {}: {}", library, doing, reason);
  if (is_full) {
    throw PerhapsOutOfMemory(fmt::format("{}, with {} free on the card", what,
                                         format_bytes(static_cast<int64_t>(free))));
  }
  throw HostError(ExitStatus::kFault,
                  what + ". Run `headroom selftest` on this machine to check it.");
}

Cause cause_of(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_ALLOC_FAILED: return Cause::kMemory;
    case CUBLAS_STATUS_NOT_INITIALIZED:
    case CUBLAS_STATUS_EXECUTION_FAILED:
    case CUBLAS_STATUS_INTERNAL_ERROR: return Cause::kUnsaid;
    default: return Cause::kOther;
  }
}

Cause cause_of(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
      status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) {
    return Cause::kMemory;
  }
  return is_refusal(status) ? Cause::kOther : Cause::kUnsaid;
}

}  // namespace

void check(cudaError_t status, std::string_view doing, int64_t bytes) {
  if (status == cudaSuccess) return;
  raise(status == cudaErrorMemoryAllocation ? Cause::kMemory : Cause::kOther, "CUDA", doing,
        cudaGetErrorString(status), bytes);
}

void check(cublasStatus_t status, std::string_view doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  raise(cause_of(status), "cuBLASLt", doing, cublasLtGetStatusString(status), 0);
}

void check(cudnnStatus_t status, std::string_view doing) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  raise(cause_of(status), "cuDNN", doing, cudnnGetErrorString(status), 0);
}

bool is_refusal(cudnnStatus_t status) {
  const int category = CUDNN_STATUS_CATEGORY(status);
  return category == CUDNN_STATUS_NOT_SUPPORTED || category == CUDNN_STATUS_BAD_PARAM;
}

bool answered(cudnnStatus_t status) {
  if (cause_of(status) == Cause::kMemory) check(status, "to choose a kernel");
  return status == CUDNN_STATUS_SUCCESS;
}

bool accepted(cudnnStatus_t status, std::string_view doing) {
  if (is_refusal(status)) return false;
  check(status, doing);
  return true;
}

}  // namespace headroom::cuda
