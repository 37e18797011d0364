#pragma once

#include <stdexcept>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "kernels/types.h"

namespace headroom::kernels {

enum class Target { kCpu, kCuda };

struct PendingSums;

// A record of the kernels that a queue was given and did not run.
struct Tally {
  struct Kernel {
    const std::type_info* type;
    int64_t bytes, flops;
  };
  std::vector<Kernel> kernels;
  std::vector<int> launches;  // In order. Each is the index of the kernel that makes it.
};

// Where kernels run, in order.
struct Queue {
  static constexpr int64_t kScratchBytes = 4 << 20;

  Target target = Target::kCpu;
  int threads = 1;         // Of the CPU.
  void* stream = nullptr;  // A cudaStream_t.
  Pointer scratch;         // kScratchBytes, for the partial sums of one kernel at a time.
  PendingSums* sums = nullptr;
  int capability = 0;  // Of the code that a GPU runs, such as 90 for sm_90.

  // With a tally, kernels are only counted. Their CPU code does that, so it needs no CUDA.
  Tally* tally = nullptr;
  int tallied = -1;  // The index of the kernel that is being counted.

  void count_launch() const { tally->launches.push_back(tallied); }
  void count_bytes(int64_t bytes) const {
    if (tally != nullptr) tally->kernels[tallied].bytes += bytes;
  }
};

template <class Kernel, class = void>
inline constexpr bool kHasTraffic = false;
template <class Kernel>
inline constexpr bool kHasTraffic<Kernel, std::void_t<decltype(&Kernel::traffic)>> = true;

template <class Kernel, class = void>
inline constexpr bool kRunsOnCuda = true;
template <class Kernel>
inline constexpr bool kRunsOnCuda<Kernel, std::void_t<decltype(Kernel::kIsOnlyForCpu)>> = false;

// Adds the kernel to the queue's tally, and returns a queue that counts launches towards it.
template <class Kernel>
Queue counting(Queue queue, [[maybe_unused]] DType type, [[maybe_unused]] const Kernel& kernel) {
  if constexpr (kHasTraffic<Kernel>) {
    const Traffic traffic = kernel.traffic();
    queue.tallied = static_cast<int>(queue.tally->kernels.size());
    queue.tally->kernels.push_back({&typeid(Kernel), traffic.bytes(type), traffic.flops});
    return queue;
  } else {
    throw std::logic_error("a kernel of a training step must have a member traffic()");
  }
}

// Defined by HEADROOM_KERNEL, beside the kernel's body.
template <Target target, class Kernel>
void launch_on(const Queue& queue, DType type, const Kernel& kernel);

template <class Kernel>
void launch(const Queue& queue, DType type, const Kernel& kernel) {
  if (queue.tally != nullptr)
    return launch_on<Target::kCpu>(counting(queue, type, kernel), type, kernel);
  if (queue.target == Target::kCpu) return launch_on<Target::kCpu>(queue, type, kernel);
#if HEADROOM_HAS_CUDA
  if constexpr (kRunsOnCuda<Kernel>) return launch_on<Target::kCuda>(queue, type, kernel);
#endif
  throw std::logic_error("this kernel has no code for a GPU");
}

}  // namespace headroom::kernels
