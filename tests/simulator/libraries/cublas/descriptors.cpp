#include "tests/simulator/libraries/cublas/descriptors.h"

#include <cstring>

#include "base/units.h"
#include "tests/simulator/card/capacity.h"

namespace headroom::sim::cublas {
namespace {

constexpr int64_t kHandleBytes = 16 * kMiB;  // A guess.

template <class Handle, class Descriptor>
cublasStatus_t give(Handle* handle, Descriptor descriptor) {
  *handle = reinterpret_cast<Handle>(new Descriptor(std::move(descriptor)));
  return CUBLAS_STATUS_SUCCESS;
}

template <class Descriptor>
cublasStatus_t destroy(const char* function, Descriptor* descriptor) {
  return serve(function, [&] {
    delete descriptor;
    return CUBLAS_STATUS_SUCCESS;
  });
}

// cublasLt.h: the size must be that of the attribute's own type.
template <class Value>
cublasStatus_t set_attribute(Value& attribute, const void* value, size_t bytes) {
  if (value == nullptr || bytes != sizeof(Value)) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(static_cast<void*>(&attribute), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

[[noreturn]] cublasStatus_t not_simulated(std::string_view what, int value) {
  violation("the simulator lacks {} {}", what, value);
}

Element element_of(cudaDataType type) {
  if (type == CUDA_R_16BF) return Element::kBf16;
  if (type == CUDA_R_16F) return Element::kF16;
  if (type != CUDA_R_32F) not_simulated("the data type", type);
  return Element::kF32;
}

}  // namespace
}  // namespace headroom::sim::cublas

namespace blas = headroom::sim::cublas;

const char* cublasLtGetStatusString(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "success";
    case CUBLAS_STATUS_ALLOC_FAILED: return "an allocation failed";
    case CUBLAS_STATUS_INVALID_VALUE: return "an invalid value";
    case CUBLAS_STATUS_EXECUTION_FAILED: return "the execution failed";
    case CUBLAS_STATUS_NOT_SUPPORTED: return "not supported";
    default: return "an internal error";
  }
}

size_t cublasLtGetVersion() { return headroom::sim::settings().cublas; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return blas::serve(__func__, [&] {
    auto room = headroom::sim::Reservation::take("cuBLASLt handle", blas::kHandleBytes);
    return room ? blas::give(handle, std::move(*room)) : CUBLAS_STATUS_ALLOC_FAILED;
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return blas::destroy(__func__, reinterpret_cast<headroom::sim::Reservation*>(handle));
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  return blas::serve(__func__, [&] {
    return blas::give(layout, blas::Layout{blas::element_of(type), static_cast<int64_t>(rows),
                                           static_cast<int64_t>(columns), leading});
  });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return blas::destroy(__func__, &blas::unwrap(layout));
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, size_t bytes) {
  return blas::serve(__func__, [&] {
    blas::Layout& layout = blas::unwrap(handle);
    const auto set = [&](auto& attribute) { return blas::set_attribute(attribute, value, bytes); };
    switch (name) {
      case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return set(layout.batch);
      case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return set(layout.batch_stride);
      default: return blas::not_simulated("the attribute", name);
    }
  });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation,
                                        cublasComputeType_t compute_type,
                                        cudaDataType_t scale_type) {
  return blas::serve(__func__, [&] {
    const bool asks_for_tf32 = compute_type == CUBLAS_COMPUTE_32F_FAST_TF32;
    if (compute_type != CUBLAS_COMPUTE_32F && !asks_for_tf32)
      blas::not_simulated("the compute type", compute_type);
    if (scale_type != CUDA_R_32F) return CUBLAS_STATUS_INVALID_VALUE;
    return blas::give(
        operation,
        blas::Operation{.uses_tf32 = asks_for_tf32 && headroom::sim::settings().capability >= 80});
  });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return blas::destroy(__func__, &blas::unwrap(operation));
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t bytes) {
  return blas::serve(__func__, [&] {
    blas::Operation& operation = blas::unwrap(handle);
    const auto set = [&](auto& attribute) { return blas::set_attribute(attribute, value, bytes); };
    switch (name) {
      case CUBLASLT_MATMUL_DESC_TRANSA: return set(operation.transpose_a);
      case CUBLASLT_MATMUL_DESC_TRANSB: return set(operation.transpose_b);
      case CUBLASLT_MATMUL_DESC_EPILOGUE: return set(operation.epilogue);
      case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return set(operation.bias);
      default: return blas::not_simulated("the attribute", name);
    }
  });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return blas::serve(__func__, [&] { return blas::give(preference, blas::Preference{}); });
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return blas::destroy(__func__, &blas::unwrap(preference));
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, size_t bytes) {
  return blas::serve(__func__, [&] {
    blas::Preference& preference = blas::unwrap(handle);
    const auto set = [&](auto& attribute) { return blas::set_attribute(attribute, value, bytes); };
    switch (name) {
      case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return set(preference.workspace_bytes);
      case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return set(preference.reduction_schemes);
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return set(preference.alignments[0]);
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return set(preference.alignments[1]);
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return set(preference.alignments[2]);
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return set(preference.alignments[3]);
      default: return blas::not_simulated("the attribute", name);
    }
  });
}
