// Has cuDNN plan and compile headroom's attention graphs for GPUs that are only described to it.
// tests/cudnn-plans runs this. The status is 1 if a graph has no engine within its bound.

#include <fmt/core.h>

#include <string>

#include "device/cuda/dnn_attention.h"

namespace {

struct Gpu {
  const char* name;
  int version, processors, shared_bytes;
};

// What stands in for a handle, which would need a device.
cudnnBackendDescriptor_t described_gpu = nullptr;

bool describe(const Gpu& gpu) {
  const std::string json = fmt::format(
      R"({{"deviceName": "{}", "deviceVer": {}, "multiProcessorCount": {},
      "maxSharedMemoryPerBlockOptin": {}, "maxSharedMemoryPerBlock": 49152,
      "reservedSharedMemoryPerBlock": 1024, "driverVer": 13000, "warpSize": 32,
      "maxGridSize": [2147483647, 65535, 65535], "maxBlockSize": [1024, 1024, 64],
      "regsPerBlock": 65536, "maxRegistersPerSM": 65536, "maxCtasPerSM": 32,
      "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "smClockRateKHz": 1400000,
      "memClockRateKHz": 1600000, "l2CacheSize": 41943040, "totalGlobalMem": 85000000000,
      "pciDeviceId": 0, "cudaDeviceId": 0, "isTccDriver": 0, "supportCoopLaunch": 1}})",
      gpu.name, gpu.version, gpu.processors, gpu.shared_bytes);
  cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &described_gpu);
  cudnnBackendSetAttribute(described_gpu, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                           CUDNN_TYPE_CHAR, std::ssize(json), json.data());
  return cudnnBackendFinalize(described_gpu) == CUDNN_STATUS_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" decltype(cudnnBackendSetAttribute) __real_cudnnBackendSetAttribute;

extern "C" cudnnStatus_t __wrap_cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                                         cudnnBackendAttributeName_t name,
                                                         cudnnBackendAttributeType_t type,
                                                         int64_t count, const void* values) {
  const auto set_gpu = [&](cudnnBackendAttributeName_t as) {
    return __real_cudnnBackendSetAttribute(descriptor, as, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                           static_cast<const void*>(&described_gpu));
  };
  if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE) return CUDNN_STATUS_SUCCESS;
  if (name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE)
    return set_gpu(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
  if (name == CUDNN_ATTR_ENGINEHEUR_MODE) set_gpu(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
  return __real_cudnnBackendSetAttribute(descriptor, name, type, count, values);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

int main() {
  using headroom::AttentionShape;
  using headroom::DType;
  bool all = true;
  fmt::print("cuDNN {}\n", cudnnGetVersion());
  for (const Gpu& gpu : {Gpu{"A100", 800, 108, 166912}, Gpu{"H100", 900, 132, 232448}}) {
    if (!describe(gpu)) return 1;
    // wav2vec 2.0 Large on 15 s, Base near the longest, and an odd head in fp16.
    for (const AttentionShape& shape : {AttentionShape{DType::kBf16, 16, 4, 768, 64},
                                        AttentionShape{DType::kBf16, 12, 1, 3328, 64},
                                        AttentionShape{DType::kF16, 3, 2, 128, 88}}) {
      for (const bool backward : {false, true}) {
        const bool planned = headroom::cuda::attention_graph(shape, backward)
                                 .plan(nullptr, shape.workspace_bytes(backward));
        fmt::print("{} {}, {} heads of {} on {} x {} frames, {}\n", planned ? "ok  " : "FAIL",
                   gpu.name, shape.heads, shape.head_width, shape.sequences, shape.frames,
                   backward ? "backward" : "forward");
        all = all && planned;
      }
    }
  }
  return all ? 0 : 1;
}
