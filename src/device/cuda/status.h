#pragma once

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>

namespace headroom::cuda {

// These throw on failure: OutOfMemory for a failed allocation, and PerhapsOutOfMemory for a vague
// failure on a nearly full GPU. Any other failure may have corrupted the CUDA context, and becomes
// an Error with ExitStatus::kFault.
void check(cudaError_t status, std::string_view doing, int64_t bytes = 0);
void check(cublasStatus_t status, std::string_view doing);
void check(cudnnStatus_t status, std::string_view doing);

// Whether cuDNN rejected the arguments, in which case it will reject the same ones every time.
bool is_refusal(cudnnStatus_t status);
// Returns true on success and false for a refusal. Any other failure throws, since it says nothing
// about whether the next call would work.
bool accepted(cudnnStatus_t status, std::string_view doing);

// For queries of what cuDNN supports. Returns false for any failure except a lack of memory, which
// throws, so that a temporary shortage is not cached as "unsupported".
bool answered(cudnnStatus_t status);

template <auto destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    destroy(handle);
  }
};

template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<destroy>>;

// For the libraries' `status create(Handle*, arguments...)` functions.
template <class Owner, class Create, class... Arguments>
Owner create(std::string_view what, Create creator, Arguments... arguments) {
  typename Owner::pointer handle = nullptr;
  check(creator(&handle, arguments...), what);
  return Owner(handle);
}

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;

}  // namespace headroom::cuda
