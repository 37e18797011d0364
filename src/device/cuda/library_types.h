#pragma once

#include <cudnn.h>
#include <library_types.h>

#include "device/matmul.h"

// The libraries' names for the types that a GPU runs in.
namespace headroom::cuda {

constexpr cudaDataType_t cublas_type(DType type) {
  return type == DType::kBf16 ? CUDA_R_16BF : type == DType::kF16 ? CUDA_R_16F : CUDA_R_32F;
}

constexpr cudnnDataType_t cudnn_type(DType type) {
  if (!is_narrow(type)) return CUDNN_DATA_FLOAT;
  return type == DType::kBf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_HALF;
}

// CUDNN_FMA_MATH keeps fp32 from being rounded to TF32.
constexpr cudnnMathType_t cudnn_math(DType type) {
  return is_narrow(type) ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH;
}

}  // namespace headroom::cuda
