#include "tests/simulator/libraries/cublas/product.h"

#include <cblas.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace headroom::sim::cublas {
namespace {

// cuBLAS manual, "Problem Size Limitations": a grid has at most 65,535 blocks along two of its
// axes, and only since CUDA 12.2 update 2 does cuBLASLt split larger problems by itself.
constexpr int kFirstVersionThatSplits = 120205;
constexpr int64_t kMostBlocks = 65535, kSmallestTile = 32;

// Calls `move(first element, its part of values)` for each run of one matrix of the batch.
template <class Move>
void for_each_run(const Layout& layout, int item, std::vector<float>& values, const Move& move) {
  values.resize(layout.rows * layout.columns);
  const int64_t first = item * layout.batch_stride;
  if (layout.leading == layout.rows) return move(first, std::span(values));
  for (int64_t column = 0; column < layout.columns; ++column)
    move(first + column * layout.leading,
         std::span(values).subspan(column * layout.rows, layout.rows));
}

void round_to_tf32(std::vector<float>& values) {
  for (float& value : values) {
    if (std::isfinite(value))
      value = std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & 0xFFFFE000);
  }
}

void load_matrix(const void* data, const Layout& layout, int item, std::vector<float>& values) {
  for_each_run(layout, item, values,
               [&](int64_t first, std::span<float> run) { load(data, first, layout.type, run); });
}

}  // namespace

// cuBLAS manual, cublasLtMatmul, and cublasLt.h on each attribute.
cublasStatus_t Product::status() const {
  const auto& [a, b, c, d] = layouts;
  const bool agree = (transposes_a() ? a.columns : a.rows) == m() &&
                     (transposes_b() ? b.rows : b.columns) == n() &&
                     (transposes_b() ? b.columns : b.rows) == k() && c.rows == m() &&
                     c.columns == n();
  const auto is_sound = [&](const Layout& layout) {
    return layout.rows > 0 && layout.columns > 0 && layout.leading >= layout.rows &&
           layout.batch > 0 && layout.batch == layouts[3].batch;
  };
  if (!agree || !std::ranges::all_of(layouts, is_sound) ||
      has_bias() != (operation.bias != nullptr))
    return CUBLAS_STATUS_INVALID_VALUE;
  if (!has_bias() && operation.epilogue != CUBLASLT_EPILOGUE_DEFAULT)
    violation("the simulator lacks the epilogue {}", operation.epilogue);

  if (a.type != b.type || c.type != d.type || (d.type != a.type && d.type != Element::kF32))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  if (a.type == Element::kBf16 && settings().capability < 80) return CUBLAS_STATUS_NOT_SUPPORTED;
  if (settings().cublas < kFirstVersionThatSplits &&
      (d.batch > kMostBlocks || std::max({m(), n(), k()}) > kMostBlocks * kSmallestTile)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  return CUBLAS_STATUS_SUCCESS;
}

void Product::compute(const Arguments& arguments) const {
  static auto* const buffers = new std::array<std::vector<float>, 3>;
  auto& [left, right, sums] = *buffers;
  const auto& [a, b, c, d] = layouts;
  const std::vector<float> bias = load(operation.bias, d.type, has_bias() ? m() : 0);
  openblas_set_num_threads(1);
  for (int item = 0; item < d.batch; ++item) {
    load_matrix(arguments.matrices[0], a, item, left);
    load_matrix(arguments.matrices[1], b, item, right);
    if (operation.uses_tf32) {
      round_to_tf32(left);
      round_to_tf32(right);
    }
    sums.resize(m() * n());
    if (arguments.beta != 0) load_matrix(arguments.matrices[2], c, item, sums);
    cblas_sgemm(CblasColMajor, transposes_a() ? CblasTrans : CblasNoTrans,
                transposes_b() ? CblasTrans : CblasNoTrans, m(), n(), k(), arguments.alpha,
                left.data(), a.rows, right.data(), b.rows, arguments.beta, sums.data(), m());
    for (int64_t column = 0; has_bias() && column < n(); ++column) {
      for (int64_t row = 0; row < m(); ++row) sums[column * m() + row] += bias[row];
    }
    for_each_run(d, item, sums, [&](int64_t first, std::span<float> run) {
      store(const_cast<void*>(arguments.matrices[3]), first, layouts[3].type, run);
    });
  }
}

}  // namespace headroom::sim::cublas
