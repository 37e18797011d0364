#pragma once

#include <cublasLt.h>

#include <array>

#include "tests/simulator/card/call.h"
#include "tests/simulator/libraries/operands.h"

// cuBLASLt's descriptors, with the defaults that cublasLt.h gives for their attributes.
namespace headroom::sim::cublas {

// Column-major.
struct Layout {
  Element type;
  int64_t rows, columns, leading;
  int32_t batch = 1;
  int64_t batch_stride = 0;
};

struct Operation {
  int32_t transpose_a = CUBLAS_OP_N, transpose_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
  bool uses_tf32 = false;
};

struct Preference {
  uint64_t workspace_bytes = 0;
  uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<uint32_t, 4> alignments = {256, 256, 256, 256};  // Of A, B, C and D.
};

inline Layout& unwrap(cublasLtMatrixLayout_t handle) { return *reinterpret_cast<Layout*>(handle); }
inline Operation& unwrap(cublasLtMatmulDesc_t handle) {
  return *reinterpret_cast<Operation*>(handle);
}
inline Preference& unwrap(cublasLtMatmulPreference_t handle) {
  return *reinterpret_cast<Preference*>(handle);
}

// For every entry point. `work` returns its status.
template <class Work>
cublasStatus_t serve(const char* function, const Work& work) {
  const Call call(function);
  if (call.failure() == Failure::kMemory) return CUBLAS_STATUS_ALLOC_FAILED;
  return call.fails() ? CUBLAS_STATUS_INTERNAL_ERROR : work();
}

}  // namespace headroom::sim::cublas
