#include "device/cpu/cpu_matmul.h"

#include <cblas.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/fp16.h"

namespace headroom {
namespace {

constexpr int64_t kProductsPerThread = 1 << 19;

Matrix block(Matrix m, int64_t first_row, int64_t rows, int64_t first_column, int64_t columns) {
  const int64_t offset =
      m.transposed ? first_column * m.stride + first_row : first_row * m.stride + first_column;
  m.data = m.data.plus(offset, m.type);
  m.rows = rows;
  m.columns = columns;
  return m;
}

void blas(const Matrix& a, const Matrix& b, const Matrix& c, bool accumulate) {
  const auto call = [&]<class T>(auto gemm, T beta) {
    gemm(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans,
         b.transposed ? CblasTrans : CblasNoTrans, c.rows, c.columns, a.columns, 1, a.data.as<T>(),
         a.stride, b.data.as<T>(), b.stride, beta, c.data.as<T>(), c.stride);
  };
  if (a.type == DType::kF64) return call(cblas_dgemm, accumulate ? 1.0 : 0.0);
  call(cblas_sgemm, accumulate ? 1.0F : 0.0F);
}

template <class From, class To>
void convert(const Matrix& from, const Matrix& to) {
  const int64_t lines = from.transposed ? from.columns : from.rows;
  const int64_t length = from.transposed ? from.rows : from.columns;
  for (int64_t line = 0; line < lines; ++line) {
    const From* source = from.data.row<From>(line, from.stride);
    To* target = to.data.row<To>(line, to.stride);
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) target[i] = source[i];
  }
}

// BLAS has no 16-bit types, so blocks are widened first. This is for rehearsing a GPU's precision.
template <class Narrow>
void narrow_product(const Matrix& a, const Matrix& b, const Matrix& c, bool accumulate) {
  constexpr int64_t kSide = 192;
  thread_local std::vector<float> buffers(3 * kSide * kSide);
  const auto like = [&](const Matrix& m, int slot) {
    return Matrix{
        {&buffers[slot * kSide * kSide]}, DType::kF32, m.rows, m.columns, kSide, 0, m.transposed};
  };
  for (int64_t i = 0; i < c.rows; i += kSide) {
    for (int64_t j = 0; j < c.columns; j += kSide) {
      const Matrix result =
          block(c, i, std::min(kSide, c.rows - i), j, std::min(kSide, c.columns - j));
      const bool narrow = is_narrow(c.type);
      const Matrix sum = narrow ? like(result, 0) : result;
      if (narrow && accumulate) convert<Narrow, float>(result, sum);
      for (int64_t k = 0; k < a.columns; k += kSide) {
        const Matrix left = block(a, i, result.rows, k, std::min(kSide, a.columns - k));
        const Matrix right = block(b, k, left.columns, j, result.columns);
        convert<Narrow, float>(left, like(left, 1));
        convert<Narrow, float>(right, like(right, 2));
        blas(like(left, 1), like(right, 2), sum, accumulate || k > 0);
      }
      if (narrow) convert<float, Narrow>(sum, result);
    }
  }
}

// Computes one of `parts` pieces of the batch's product `item`. The pieces are cut along the
// result's longer side.
void multiply_part(const Matmul& p, int64_t item, int64_t part, int64_t parts) {
  const bool by_rows = p.result.rows >= p.result.columns;
  const int64_t side = by_rows ? p.result.rows : p.result.columns;
  const int64_t first = side * part / parts;
  const int64_t count = side * (part + 1) / parts - first;
  const int64_t first_row = by_rows ? first : 0;
  const int64_t first_column = by_rows ? 0 : first;
  const Matrix c = block(p.result.item(item), first_row, by_rows ? count : p.result.rows,
                         first_column, by_rows ? p.result.columns : count);
  const Matrix a = block(p.a.item(item), first_row, c.rows, 0, p.a.columns);
  const Matrix b = block(p.b.item(item), 0, p.b.rows, first_column, c.columns);
  for (int64_t row = 0; p.bias && row < c.rows; ++row) {
    std::memcpy(c.data.plus(row * c.stride, c.type).address,
                p.bias.plus(first_column, c.type).address, c.columns * size_of(c.type));
  }
  const auto multiply = a.type == DType::kBf16  ? narrow_product<kernels::Bf16>
                        : a.type == DType::kF16 ? narrow_product<kernels::Fp16>
                                                : blas;
  multiply(a, b, c, p.accumulate || p.bias);
}

}  // namespace

void make_blas_single_threaded() { openblas_set_num_threads(1); }

void cpu_matmul(const Matmul& product, int threads) {
  const Matrix& result = product.result;
  const int64_t work = product.batch * result.rows * result.columns * product.a.columns;
  const int64_t useful = std::clamp<int64_t>(work / kProductsPerThread, 1, threads);
  if (useful == 1) {
    for (int item = 0; item < product.batch; ++item) multiply_part(product, item, 0, 1);
    return;
  }
  const int64_t parts =
      std::min(ceil_div<int64_t>(useful, product.batch), std::max(result.rows, result.columns));
#pragma omp parallel for num_threads(threads) schedule(static)
  for (int64_t task = 0; task < product.batch * parts; ++task) {
    multiply_part(product, task / parts, task % parts, parts);
  }
}

}  // namespace headroom
