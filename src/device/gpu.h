#pragma once

#include <memory>
#include <string>

#include "device/device.h"

// The entry points of the CUDA back end. A build without CUDA reports no GPUs.
namespace headroom {

struct VisibleGpus {
  int count = 0;
  std::string why_none;
};

// Creates no context on any card.
VisibleGpus visible_gpus();

// Makes this GPU the process's current device. Call it before anything else uses a GPU.
std::unique_ptr<Device> open_gpu(int index);

int64_t gpu_memory(int index);

// Returns the GPU's UUID, which is the same in every process, whatever the GPU's index there.
std::string gpu_identity(int index);

}  // namespace headroom
