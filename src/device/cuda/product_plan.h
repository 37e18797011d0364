#pragma once

#include "device/cuda/status.h"
#include "device/matmul.h"
#include "device/tuner.h"

namespace headroom::cuda {

// cuBLASLt's description of one shape of product, and its algorithm. Making these takes the host
// longer than a small product takes the GPU, so they are kept.
class ProductPlan {
 public:
  // Products with the same key can share a plan.
  using Key = std::array<int64_t, 10>;
  static Key key_of(const Matmul& product);
  // Without its algorithm.
  static ProductChoice choice_for(const Matmul& product);

  ProductPlan(cublasLtHandle_t handle, const Matmul& product, int64_t workspace_bytes);

  // Finds from 1 to `most`, the likeliest first, or else returns why not.
  cublasStatus_t find_candidates(int most, std::vector<cublasLtMatmulAlgo_t>& found) const;
  // Takes an algorithm that was chosen for another size, if it can compute this one.
  bool adopt(const cublasLtMatmulAlgo_t& other);

  cublasStatus_t run(const Matmul& product, Pointer workspace, cudaStream_t stream) const;

  cublasLtMatmulAlgo_t algorithm{};

  using MatrixLayout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
  using Operation = Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy>;

 private:
  cublasLtHandle_t handle_;
  uint64_t workspace_bytes_;
  Operation operation_;
  // cuBLASLt is column-major, so it computes the transposed result: that of b, times that of a.
  MatrixLayout first_, second_, result_;
  std::array<uint32_t, 3> alignments_;
};

}  // namespace headroom::cuda
