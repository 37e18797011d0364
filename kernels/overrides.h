#pragma once

#include <vector>

#include "kernels/launch.h"

namespace headroom::kernels {

// A CUDA version of a kernel, written by hand for some shapes and cards. It must give the results
// of the kernel's plain body, which runs wherever no override accepts a launch.
template <class Kernel>
struct Override {
  // `capability` is the card's, such as 90 for sm_90.
  bool (*accepts)(int capability, DType type, const Kernel& kernel);
  // What it needs of Queue::scratch.
  int64_t (*workspace_bytes)(DType type, const Kernel& kernel);
  void (*launch)(const Queue& queue, DType type, const Kernel& kernel);
};

// A kernel that has overrides says so with a member `kHasOverrides`, and a file in kernels/cuda
// defines this for it. The most specialised override comes first.
template <class Kernel>
const std::vector<Override<Kernel>>& overrides_of();

// Null if none accepts the launch and has room for it.
template <class Kernel>
const Override<Kernel>* find_override(const Queue& queue, DType type, const Kernel& kernel) {
  if (queue.target != Target::kCuda) return nullptr;
  for (const Override<Kernel>& each : overrides_of<Kernel>()) {
    if (each.accepts(queue.capability, type, kernel) &&
        each.workspace_bytes(type, kernel) <= Queue::kScratchBytes)
      return &each;
  }
  return nullptr;
}

}  // namespace headroom::kernels
