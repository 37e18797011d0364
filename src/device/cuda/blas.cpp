#include "device/cuda/blas.h"

#include <algorithm>
#include <vector>

#include "device/cuda/library_types.h"

namespace headroom::cuda {
namespace {

using MatrixLayout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
using Operation = Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy>;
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
// otherwise.
uint32_t alignment_of(const Matrix& m, int batch) {
  const uint64_t bits = reinterpret_cast<uintptr_t>(m.data.address) | 256 |
                        (batch > 1 ? m.batch_stride * size_of(m.type) : 0);
  return bits & -bits;
}

int32_t operation_on(const Matrix& m) { return m.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

// Before CUDA 12.2 update 2, cuBLASLt may refuse a product that needs more blocks than this.
constexpr int64_t kMostBlocks = 65535;

Matrix rows_of(const Matrix& m, int64_t first, int64_t count) {
  Matrix part = m;
  part.data = m.data.plus(m.transposed ? first : first * m.stride, m.type);
  part.rows = count;
  return part;
}

Matrix columns_of(const Matrix& m, int64_t first, int64_t count) {
  return rows_of(m.t(), first, count).t();
}

// Splits a product in two along its longest dimension. Returns nothing if no dimension exceeds
// kMostBlocks. The inner dimension is split only if the result is wide, so that the partial sum is
// not rounded.
std::vector<Matmul> halves_of(const Matmul& p) {
  const int64_t rows = p.result.rows, columns = p.result.columns;
  const int64_t terms = is_narrow(p.result.type) ? 0 : p.a.columns;
  const int64_t longest = std::max({rows, columns, terms});
  if (longest <= kMostBlocks) return {};
  const int64_t cut = round_up<int64_t>(longest / 2, 256);  // It keeps the operands aligned.
  std::vector<Matmul> halves;
  for (const auto& [first, count] : {std::pair(int64_t{0}, cut), {cut, longest - cut}}) {
    Matmul& half = halves.emplace_back(p);
    if (longest == rows) {
      half.a = rows_of(p.a, first, count);
      half.result = rows_of(p.result, first, count);
    } else if (longest == columns) {
      half.b = columns_of(p.b, first, count);
      half.result = columns_of(p.result, first, count);
      if (p.bias) half.bias = p.bias.plus(first, p.result.type);
    } else {
      half.a = columns_of(p.a, first, count);
      half.b = rows_of(p.b, first, count);
      half.accumulate = p.accumulate || first > 0;
      if (first > 0) half.bias = {};
    }
  }
  return halves;
}

}  // namespace

Blas::Blas(cudaStream_t stream, Memory workspace)
    : handle_(create<decltype(handle_)>("to start", cublasLtCreate)),
      stream_(stream),
      workspace_(std::move(workspace)) {}

// cuBLASLt has no kernel for some odd or long shapes. Such a product is retried in simpler parts:
// in halves, one batch item at a time, or with the bias added separately.
void Blas::multiply(const Matmul& product) {
  const cublasStatus_t status = try_multiply(product);
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const bool is_refused = status == CUBLAS_STATUS_NOT_SUPPORTED;
  if (const std::vector<Matmul> halves = halves_of(product); is_refused && !halves.empty()) {
    for (const Matmul& half : halves) multiply(half);
  } else if (is_refused && product.batch > 1) {
    for (int item = 0; item < product.batch; ++item) {
      multiply({product.a.item(item), product.b.item(item), product.result.item(item),
                product.accumulate, 1, product.bias});
    }
  } else if (is_refused && product.bias) {
    fill_with_bias(product);
    multiply({product.a, product.b, product.result, true});
  } else {
    check(status,
          fmt::format("in {} products of [{}, {}] and [{}, {}]", product.batch, product.a.rows,
                      product.a.columns, product.b.rows, product.b.columns));
  }
}

// Copies the bias into every row of the result. Each copy doubles the number of filled rows.
void Blas::fill_with_bias(const Matmul& product) {
  const Matrix& result = product.result;
  const int64_t pitch = result.stride * size_of(result.type);
  for (int64_t done = 0; done < result.rows;) {
    const int64_t rows = std::clamp<int64_t>(done, 1, result.rows - done);
    check(cudaMemcpy2DAsync(result.slice(done, rows).data.address, pitch,
                            (done == 0 ? product.bias : result.data).address, pitch,
                            result.columns * size_of(result.type), rows, cudaMemcpyDeviceToDevice,
                            stream_),
          "in a copy");
    done += rows;
  }
}

// Computes the transposed result as the transpose of b times that of a.
cublasStatus_t Blas::try_multiply(const Matmul& product) {
  const Matrix& first = product.b;
  const Matrix& second = product.a;
  const Matrix& result = product.result;

  const auto operation = create<Operation>(kDescribingProduct, cublasLtMatmulDescCreate,
                                           CUBLAS_COMPUTE_32F, CUDA_R_32F);
  set(operation, CUBLASLT_MATMUL_DESC_TRANSA, operation_on(first));
  set(operation, CUBLASLT_MATMUL_DESC_TRANSB, operation_on(second));
  if (product.bias) {
    set(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t{CUBLASLT_EPILOGUE_BIAS});
    set(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias.address);
  }
  const MatrixLayout first_layout = layout_of(first, product.batch);
  const MatrixLayout second_layout = layout_of(second, product.batch);
  const MatrixLayout result_layout = layout_of(result, product.batch);

  const auto preference = create<Preference>(kDescribingProduct, cublasLtMatmulPreferenceCreate);
  set(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{kWorkspaceBytes});
  // Split-K partial sums stay in fp32.
  set(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
      uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(first, product.batch));
  set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(second, product.batch));
  set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(result, product.batch));
  set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(result, product.batch));

  cublasLtMatmulHeuristicResult_t choice{};
  int choices = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
      handle_.get(), operation.get(), first_layout.get(), second_layout.get(), result_layout.get(),
      result_layout.get(), preference.get(), 1, &choice, &choices);
  if (status != CUBLAS_STATUS_SUCCESS) return status;
  if (choices == 0) return CUBLAS_STATUS_NOT_SUPPORTED;
  const float alpha = 1;
  const float beta = product.accumulate ? 1 : 0;
  return cublasLtMatmul(handle_.get(), operation.get(), &alpha, first.data.address,
                        first_layout.get(), second.data.address, second_layout.get(), &beta,
                        result.data.address, result_layout.get(), result.data.address,
                        result_layout.get(), &choice.algo, workspace_.data().address,
                        kWorkspaceBytes, stream_);
}

}  // namespace headroom::cuda
