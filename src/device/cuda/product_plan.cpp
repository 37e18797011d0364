#include "device/cuda/product_plan.h"

#include <bit>

#include "device/cuda/library_types.h"

namespace headroom::cuda {
namespace {

using MatrixLayout = ProductPlan::MatrixLayout;
using Operation = ProductPlan::Operation;
using Preference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy>;

constexpr std::string_view kDescribingProduct = "to describe a matrix product";

template <class Value>
void set(const MatrixLayout& layout, cublasLtMatrixLayoutAttribute_t name, Value value) {
  check(cublasLtMatrixLayoutSetAttribute(layout.get(), name, &value, sizeof(Value)),
        kDescribingProduct);
}
template <class Value>
void set(const Operation& operation, cublasLtMatmulDescAttributes_t name, Value value) {
  check(cublasLtMatmulDescSetAttribute(operation.get(), name, static_cast<const void*>(&value),
                                       sizeof(Value)),
        kDescribingProduct);
}
template <class Value>
void set(const Preference& preference, cublasLtMatmulPreferenceAttributes_t name, Value value) {
  check(cublasLtMatmulPreferenceSetAttribute(preference.get(), name, &value, sizeof(Value)),
        kDescribingProduct);
}

// cuBLASLt is column-major, so it sees the transpose of what is stored.
MatrixLayout layout_of(const Matrix& m, int32_t batch) {
  const uint64_t line_length = m.transposed ? m.rows : m.columns;
  const uint64_t lines = m.transposed ? m.columns : m.rows;
  auto layout = create<MatrixLayout>(kDescribingProduct, cublasLtMatrixLayoutCreate,
                                     cublas_type(m.type), line_length, lines, m.stride);
  if (batch > 1) {
    set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch);
    set(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, m.batch_stride);
  }
  return layout;
}

// cuBLASLt's heuristic never sees the pointers, and assumes 256-byte alignment unless told
// otherwise. Promising at most 16 bytes, which is all that tensor cores need, lets more products
// share a plan.
uint32_t alignment_of(const Matrix& m, int batch) {
  const uint64_t bits = reinterpret_cast<uintptr_t>(m.data.address) | 16 |
                        (batch > 1 ? m.batch_stride * size_of(m.type) : 0);
  return bits & -bits;
}

int32_t operation_on(const Matrix& m) { return m.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

bool uses_tf32(const Matmul& product) {
  return product.may_use_tf32 && product.a.type == DType::kF32;
}

// All that decides which kernels can compute a product, apart from its sizes.
uint64_t kind_of(const Matmul& product) {
  uint64_t bits = product.batch;
  for (const Matrix* m : {&product.a, &product.b, &product.result}) {
    const int of_pointers = std::countr_zero(alignment_of(*m, product.batch));
    const int of_rows = std::countr_zero(static_cast<uint64_t>(m->stride * size_of(m->type)) | 16);
    bits = bits << 9 | of_pointers << 6 | of_rows << 3 | static_cast<int>(m->type) << 1 |
           int{m->transposed};
  }
  return bits << 3 | int{uses_tf32(product)} << 2 | int{product.accumulate} << 1 |
         one_if(product.bias);
}

}  // namespace

ProductPlan::Key ProductPlan::key_of(const Matmul& product) {
  const auto [kind, sizes, no_algorithm] = choice_for(product);
  const auto batch_stride = [&](const Matrix& m) { return product.batch > 1 ? m.batch_stride : 0; };
  return {static_cast<int64_t>(kind),
          sizes[0],
          sizes[1],
          sizes[2],
          product.a.stride,
          product.b.stride,
          product.result.stride,
          batch_stride(product.a),
          batch_stride(product.b),
          batch_stride(product.result)};
}

ProductChoice ProductPlan::choice_for(const Matmul& product) {
  return {kind_of(product), {product.a.rows, product.b.columns, product.a.columns}};
}

ProductPlan::ProductPlan(cublasLtHandle_t handle, const Matmul& product, int64_t workspace_bytes)
    : handle_(handle),
      workspace_bytes_(workspace_bytes),
      operation_(create<Operation>(
          kDescribingProduct, cublasLtMatmulDescCreate,
          uses_tf32(product) ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F)),
      first_(layout_of(product.b, product.batch)),
      second_(layout_of(product.a, product.batch)),
      result_(layout_of(product.result, product.batch)),
      alignments_{alignment_of(product.b, product.batch), alignment_of(product.a, product.batch),
                  alignment_of(product.result, product.batch)} {
  set(operation_, CUBLASLT_MATMUL_DESC_TRANSA, operation_on(product.b));
  set(operation_, CUBLASLT_MATMUL_DESC_TRANSB, operation_on(product.a));
  if (!product.bias) return;
  set(operation_, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t{CUBLASLT_EPILOGUE_BIAS});
  set(operation_, CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias.address);
}

cublasStatus_t ProductPlan::find_candidates(int most,
                                            std::vector<cublasLtMatmulAlgo_t>& found) const {
  const auto preference = create<Preference>(kDescribingProduct, cublasLtMatmulPreferenceCreate);
  set(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes_);
  // Split-K partial sums stay in fp32.
  set(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
      uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignments_[0]);
  set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignments_[1]);
  set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignments_[2]);
  set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignments_[2]);

  std::vector<cublasLtMatmulHeuristicResult_t> results(most);
  int count = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
      handle_, operation_.get(), first_.get(), second_.get(), result_.get(), result_.get(),
      preference.get(), most, results.data(), &count);
  if (status != CUBLAS_STATUS_SUCCESS) return status;
  for (int i = 0; i < count; ++i) found.push_back(results[i].algo);
  return count > 0 ? status : CUBLAS_STATUS_NOT_SUPPORTED;
}

bool ProductPlan::adopt(const cublasLtMatmulAlgo_t& other) {
  cublasLtMatmulHeuristicResult_t needs{};
  const cublasStatus_t status =
      cublasLtMatmulAlgoCheck(handle_, operation_.get(), first_.get(), second_.get(), result_.get(),
                              result_.get(), &other, &needs);
  if (status != CUBLAS_STATUS_SUCCESS || needs.workspaceSize > workspace_bytes_) return false;
  algorithm = other;
  return true;
}

cublasStatus_t ProductPlan::run(const Matmul& product, Pointer workspace,
                                cudaStream_t stream) const {
  if (product.bias) set(operation_, CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias.address);
  const float alpha = 1;
  const float beta = product.accumulate ? 1 : 0;
  void* const result = product.result.data.address;
  return cublasLtMatmul(handle_, operation_.get(), &alpha, product.b.data.address, first_.get(),
                        product.a.data.address, second_.get(), &beta, result, result_.get(), result,
                        result_.get(), &algorithm, workspace.address, workspace_bytes_, stream);
}

}  // namespace headroom::cuda
