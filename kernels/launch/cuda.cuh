#pragma once

#include <cuda_runtime.h>

#include "kernels/launch.h"
#include "kernels/launch/strided_team.h"

// A failed launch leaves its error with the runtime; the device collects it after each kernel.
namespace headroom::kernels::cuda {

inline constexpr int kWarpLanes = 32;
inline constexpr int kBlockLanes = 256;

struct Warp {
  __device__ int index() const { return threadIdx.x % kWarpLanes; }
  __device__ int count() const { return kWarpLanes; }
  __device__ void sync() const { __syncwarp(); }
  template <class W>
  __device__ W exchange(W value, int mask) const {
    __syncwarp();  // A shuffle alone does not order memory.
    return __shfl_xor_sync(0xFFFFFFFFU, value, mask);
  }
};

struct Block {
  __device__ int index() const { return threadIdx.x; }
  __device__ int count() const { return kBlockLanes; }
  __device__ void sync() const { __syncthreads(); }
};

using Team = StridedTeam<Warp>;
using LongTeam = StridedTeam<Block>;

template <class Body>
__global__ __launch_bounds__(kBlockLanes) void warp_per_row(int count, Body body) {
  const int64_t row = (int64_t{blockIdx.x} * kBlockLanes + threadIdx.x) / kWarpLanes;
  if (row < count) body(Team{}, static_cast<int>(row));
}

template <class Body>
__global__ __launch_bounds__(kBlockLanes) void block_per_row(Body body) {
  body(LongTeam{}, static_cast<int>(blockIdx.x));
}

template <class Body>
__global__ __launch_bounds__(kBlockLanes) void thread_per_element(int64_t count, Body body) {
  const int64_t i = int64_t{blockIdx.x} * kBlockLanes + threadIdx.x;
  if (i < count) body(i);
}

struct Launcher {
  static constexpr Target kTarget = Target::kCuda;

  Queue queue;

  cudaStream_t stream() const { return static_cast<cudaStream_t>(queue.stream); }
  static unsigned blocks(int64_t threads) { return ceil_div<int64_t>(threads, kBlockLanes); }
  // A kernel may consist of several launches. After one fails, the rest are skipped, since they
  // would read memory that it left unwritten.
  static bool may_launch(int64_t count) {
    return count > 0 && cudaPeekAtLastError() == cudaSuccess;
  }

  template <class Body>
  void rows(int count, int64_t /*width*/, const Body& body) const {
    if (!may_launch(count)) return;
    warp_per_row<<<blocks(int64_t{count} * kWarpLanes), kBlockLanes, 0, stream()>>>(count, body);
  }

  template <class Body>
  void long_rows(int count, const Body& body) const {
    if (may_launch(count)) block_per_row<<<count, kBlockLanes, 0, stream()>>>(body);
  }

  template <class Body>
  void elements(int64_t count, const Body& body) const {
    if (may_launch(count))
      thread_per_element<<<blocks(count), kBlockLanes, 0, stream()>>>(count, body);
  }
};

}  // namespace headroom::kernels::cuda
