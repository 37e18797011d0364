#pragma once

#include <cstddef>

#include "device/fast_paths.h"
#include "device/matmul.h"

namespace headroom::cuda {

// `capability` is 90 for sm_90, and `version` 91400 for cuDNN 9.14.0.
constexpr bool cudnn_can_run(FastPath path, DType type, int capability, size_t version) {
  // cuDNN 9.11 dropped GPUs older than Turing, and 9.13 added bf16 to the LSTM.
  if (capability < 75 && version >= 91100) return false;
  if (path == FastPath::kLstm) return type != DType::kBf16 || version >= 91300;
  if (path == FastPath::kConvolution) return true;
  // cuDNN would accept attention in these cases, but NVIDIA's cudnn-frontend refuses them: two
  // releases with known bugs, and Blackwell before 9.18, where the backward pass is not
  // deterministic.
  const bool is_faulty =
      version == 91000 || version == 91001 || (capability / 10 == 10 && version < 91800);
  return is_narrow(type) && capability >= 80 && !is_faulty;
}

}  // namespace headroom::cuda
