#pragma once

#include <map>

#include "base/units.h"
#include "device/cuda/product_plan.h"
#include "device/cuda/status.h"
#include "device/memory.h"

namespace headroom::cuda {

// Matrix products through cuBLASLt, within a fixed workspace.
class Blas {
 public:
  static constexpr int64_t kWorkspaceBytes = 32 * kMiB;  // What NVIDIA advises for Hopper.

  Blas(cudaStream_t stream, Memory workspace);
  void multiply(const Matmul& product);

  // Tuner describes these three.
  void time_new_products(bool is_on) {
    times_new_products_ = is_on;
    plans_.clear();
  }
  const std::vector<ProductChoice>& choices() const { return choices_; }
  void set_choices(std::vector<ProductChoice> choices);

 private:
  cublasStatus_t choose(ProductPlan& plan, const Matmul& product);
  cublasLtMatmulAlgo_t fastest_of(const std::vector<cublasLtMatmulAlgo_t>& candidates,
                                  ProductPlan& plan, const Matmul& product);
  cublasStatus_t try_multiply(const Matmul& product);
  void fill_with_bias(const Matmul& product);
  Owned<cublasLtHandle_t, cublasLtDestroy> handle_;
  cudaStream_t stream_;
  Memory workspace_;
  std::map<ProductPlan::Key, ProductPlan> plans_;
  std::vector<ProductChoice> choices_;
  bool times_new_products_ = false;
};

}  // namespace headroom::cuda
