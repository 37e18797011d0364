#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

enum class Target { kCpu, kCuda };

// Where kernels run, in order.
struct Queue {
  static constexpr int64_t kScratchBytes = 4 << 20;

  Target target = Target::kCpu;
  int threads = 1;         // Of the CPU.
  void* stream = nullptr;  // A cudaStream_t.
  Pointer scratch;         // kScratchBytes, for the partial sums of one kernel at a time.
  int capability = 0;      // Of a GPU, such as 90 for sm_90.
};

// Defined by HEADROOM_KERNEL, beside the kernel's body.
template <Target target, class Kernel>
void launch_on(const Queue& queue, DType type, const Kernel& kernel);

template <class Kernel>
void launch(const Queue& queue, DType type, const Kernel& kernel) {
  if (queue.target == Target::kCpu) return launch_on<Target::kCpu>(queue, type, kernel);
#if HEADROOM_HAS_CUDA
  launch_on<Target::kCuda>(queue, type, kernel);
#endif
}

}  // namespace headroom::kernels
