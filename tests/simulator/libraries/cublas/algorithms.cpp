#include <algorithm>
#include <bit>
#include <cstring>

#include "base/units.h"
#include "tests/simulator/card/capacity.h"
#include "tests/simulator/card/memory.h"
#include "tests/simulator/libraries/cublas/product.h"

// The choice of a kernel for a product, and what that kernel then demands of its caller.
namespace headroom::sim::cublas {
namespace {

// Guesses, like all that decides here which kernel a product gets.
constexpr int64_t kKernelBytes = kMiB, kWorkspaceBytes = 4096;

struct Algorithm {
  // Of pointers, leading dimensions and batch strides (CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES).
  std::array<uint32_t, 4> alignments;
  uint64_t workspace_bytes;
  uint64_t rank;  // Among the heuristic's two candidates, which compute the same.
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

uint32_t alignment_of(uint64_t bits) { return 1U << std::countr_zero(bits | 256); }

uint32_t layout_alignment(const Layout& layout) {
  return alignment_of((layout.leading | (layout.batch > 1 ? layout.batch_stride : 0)) *
                      size_of(layout.type));
}

// Products of another kind or order of size get another kernel, whose code must be loaded.
std::string kernel_name(const Product& p, const Algorithm& algorithm) {
  const auto tile = [](int64_t size) { return size < 64 ? 32 : size < 1024 ? 64 : 128; };
  return fmt::format("cuBLASLt {}{} {}{} {}x{}, aligned to {}{}{}",
                     static_cast<int>(p.layouts[0].type), static_cast<int>(p.layouts[3].type),
                     p.transposes_a() ? 'T' : 'N', p.transposes_b() ? 'T' : 'N', tile(p.m()),
                     tile(p.n()), std::min(std::ranges::min(algorithm.alignments), 16U),
                     algorithm.workspace_bytes > 0 ? ", split" : "",
                     algorithm.rank > 0 ? ", second choice" : "");
}

std::optional<Algorithm> choose_algorithm(const Product& product, const Preference& preference) {
  Algorithm algorithm{};
  for (size_t i = 0; i < 4; ++i)
    algorithm.alignments[i] =
        std::min(preference.alignments[i], layout_alignment(product.layouts[i]));
  // The heuristic may find nothing. Here that is so for a bias on rows that are not aligned.
  if (product.has_bias() && algorithm.alignments[3] < 4) return std::nullopt;
  if (product.k() > 1024 && preference.workspace_bytes >= kWorkspaceBytes)
    algorithm.workspace_bytes = kWorkspaceBytes;
  return algorithm;
}

cublasStatus_t start_product(const Product& product, const Product::Arguments& arguments,
                             const Algorithm& algorithm, void* workspace, size_t workspace_bytes,
                             cudaStream_t stream) {
  if (const cublasStatus_t status = product.status(); status != CUBLAS_STATUS_SUCCESS)
    return status;
  // cuBLAS manual, cublasLtMatmul.
  if (workspace_bytes < algorithm.workspace_bytes || address_of(workspace) % 256 != 0)
    return CUBLAS_STATUS_INVALID_VALUE;
  for (size_t i = 0; i < 4; ++i) {
    if (std::min(alignment_of(address_of(arguments.matrices[i])),
                 layout_alignment(product.layouts[i])) < algorithm.alignments[i]) {
      violation("matrix {} lacks the alignment of {} that the heuristic was promised", "ABCD"[i],
                algorithm.alignments[i]);
    }
  }
  // A kernel that cannot be loaded gives no status of its own.
  if (context_is_lost() || !load_code(kernel_name(product, algorithm), kKernelBytes))
    return CUBLAS_STATUS_EXECUTION_FAILED;
  enqueue_library_work(stream,
                       algorithm.rank > 0 ? "cublasLtMatmul.second" : "cublasLtMatmul.first", [=] {
                         scramble(workspace, static_cast<int64_t>(algorithm.workspace_bytes));
                         product.compute(arguments);
                       });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace
}  // namespace headroom::sim::cublas

namespace blas = headroom::sim::cublas;

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* found) {
  using blas::unwrap;
  return blas::serve(__func__, [&] {
    *found = 0;
    const blas::Product product{unwrap(operation), {unwrap(a), unwrap(b), unwrap(c), unwrap(d)}};
    const cublasStatus_t status = wanted > 0 ? product.status() : CUBLAS_STATUS_INVALID_VALUE;
    if (status != CUBLAS_STATUS_SUCCESS) return status;
    auto algorithm = blas::choose_algorithm(product, unwrap(preference));
    for (; algorithm && *found < std::min(wanted, 2); ++*found) {
      algorithm->rank = *found;
      results[*found] = {.workspaceSize = algorithm->workspace_bytes};
      std::memcpy(&results[*found].algo, &*algorithm, sizeof *algorithm);
    }
    return status;
  });
}

// cublasLt.h: it checks the descriptors, and cannot see the pointers' alignment.
cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                                       cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                       cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                       const cublasLtMatmulAlgo_t* choice,
                                       cublasLtMatmulHeuristicResult_t* result) {
  using blas::unwrap;
  return blas::serve(__func__, [&] {
    const blas::Product product{unwrap(operation), {unwrap(a), unwrap(b), unwrap(c), unwrap(d)}};
    blas::Algorithm algorithm{};
    std::memcpy(&algorithm, choice, sizeof algorithm);
    for (size_t i = 0; i < 4; ++i) {
      if (blas::layout_alignment(product.layouts[i]) < algorithm.alignments[i])
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    result->workspaceSize = algorithm.workspace_bytes;
    return product.status();
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* choice,
                              void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  using blas::unwrap;
  return blas::serve(__func__, [&] {
    const blas::Product product{
        unwrap(operation),
        {unwrap(a_layout), unwrap(b_layout), unwrap(c_layout), unwrap(d_layout)}};
    if (choice == nullptr) headroom::sim::violation("the simulator needs the heuristic's choice");
    blas::Algorithm algorithm{};
    std::memcpy(&algorithm, choice, sizeof algorithm);
    return blas::start_product(
        product,
        {*static_cast<const float*>(alpha), *static_cast<const float*>(beta), {a, b, c, d}},
        algorithm, workspace, workspace_bytes, stream);
  });
}
