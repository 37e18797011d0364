#pragma once

#include <vector>

#include "kernels/launch.h"

namespace headroom::kernels {

// A CUDA version of a kernel, written by hand for some shapes and cards. It must give the results
// of its plain twin, which runs wherever no override accepts a launch.
template <class Kernel>
struct Override {
  // Tuning keeps or drops all the overrides of one name together, because a backward pass may need
  // what the forward pass of the same name has saved.
  const char* name;
  // `capability` is Queue::capability.
  bool (*accepts)(int capability, DType type, const Kernel& kernel);
  void (*run)(const Queue& queue, DType type, const Kernel& kernel);
};

// A kernel that has overrides says so with a member `kHasOverrides`, and kernels/cuda/catalog.cpp
// defines this for it. The most specialised override comes first.
template <class Kernel>
const std::vector<Override<Kernel>>& overrides_of();

// The newest architecture that this build has code for and that a card of this capability runs.
int code_capability(int card);

}  // namespace headroom::kernels
