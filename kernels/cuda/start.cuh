#pragma once

#include "kernels/cuda/launches.h"
#include "kernels/launch/target.h"

// What all the hand-written kernels share.
namespace headroom::kernels {

inline constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

// The compiler would work out everything that follows from a thread's index once, and keep it in
// registers throughout a kernel. It cannot do that with this copy of the index.
__device__ inline unsigned fresh_thread_index() {
  unsigned index;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
  return index;
}

// The masks tell the compiler that these are small, so that dividing them is a shift.
__device__ inline int lane_index() { return static_cast<int>(threadIdx.x & 31); }
__device__ inline int warp_index() { return static_cast<int>(threadIdx.x >> 5 & 31); }
__device__ inline int fresh_warp_index() {
  return static_cast<int>(fresh_thread_index() >> 5 & 31);
}

// Sums over each group of so many neighbouring lanes. Every lane gets its group's sum.
template <int lanes>
__device__ float sum_over_lanes(float value) {
#pragma unroll
  for (int mask = 1; mask < lanes; mask *= 2) value += __shfl_xor_sync(kWholeWarp, value, mask);
  return value;
}

// Neighbouring elements that one instruction moves, so their address must be aligned to their size.
template <class T, int count>
struct alignas(sizeof(T) * count < 16 ? sizeof(T) * count : 16) Elements {
  using Word = std::conditional_t<sizeof(T) * count == 4, uint32_t,
                                  std::conditional_t<sizeof(T) * count == 8, uint2, uint4>>;
  static constexpr int kWords = sizeof(T) * count / sizeof(Word);

  T of[count];

  __device__ static Elements load(const T* from) {
    Word words[kWords];
#pragma unroll
    for (int i = 0; i < kWords; ++i) words[i] = reinterpret_cast<const Word*>(from)[i];
    Elements loaded;
    memcpy(loaded.of, words, sizeof words);
    return loaded;
  }
  __device__ void store(T* to) const {
    Word words[kWords];
    memcpy(words, of, sizeof words);
#pragma unroll
    for (int i = 0; i < kWords; ++i) reinterpret_cast<Word*>(to)[i] = words[i];
  }
  __device__ float operator[](int i) const { return of[i]; }
};

// These call `use` with a value of the element type.
template <class Use>
void with_narrow_element(DType type, const Use& use) {
  type == DType::kBf16 ? use(Bf16{}) : use(Fp16{});
}
template <class Use>
void with_gpu_element(DType type, const Use& use) {
  is_narrow(type) ? with_narrow_element(type, use) : use(float{});
}

struct Grid {
  dim3 blocks;
  int threads;
  int shared_bytes = 0;
};

// A failure stays with the runtime until the device collects it.
template <class Arguments>
void start_kernel(const Queue& queue, void (*kernel)(Arguments), Grid grid,
                  const Arguments& arguments) {
  constexpr int kUsualSharedBytes = 48 << 10;
  if (grid.shared_bytes > kUsualSharedBytes)
    cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel),
                         cudaFuncAttributeMaxDynamicSharedMemorySize, grid.shared_bytes);
  if (!Launcher::may_launch(grid.blocks.x)) return;
  kernel<<<grid.blocks, grid.threads, grid.shared_bytes, static_cast<cudaStream_t>(queue.stream)>>>(
      arguments);
}

}  // namespace headroom::kernels
