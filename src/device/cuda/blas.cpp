#include "device/cuda/blas.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "device/cuda/timeline.h"

namespace headroom::cuda {
namespace {

// A later candidate must win by more than the noise, so that repeated tunings tend to agree.
constexpr double kClearlyFaster = 0.98;

// One size follows the micro-batch, so a choice also serves where that size is up to twice as large
// or small.
bool is_near(const ProductChoice& one, const ProductChoice& other) {
  int differences = 0;
  for (size_t i = 0; i < one.sizes.size(); ++i) {
    const auto [least, most] = std::minmax(one.sizes[i], other.sizes[i]);
    differences += least == most ? 0 : most <= 2 * least ? 1 : 2;
  }
  return one.kind == other.kind && differences <= 1;
}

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
                product.accumulate, 1, product.bias, product.may_use_tf32});
    }
  } else if (is_refused && product.bias) {
    fill_with_bias(product);
    multiply({product.a, product.b, product.result, true, 1, {}, product.may_use_tf32});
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

cublasStatus_t Blas::try_multiply(const Matmul& product) {
  const ProductPlan::Key key = ProductPlan::key_of(product);
  auto known = plans_.find(key);
  if (known == plans_.end()) {
    // Lengths change with every micro-batch, so few of the old shapes would come again.
    constexpr size_t kMostPlans = 8192;
    if (plans_.size() >= kMostPlans) plans_.clear();
    ProductPlan plan(handle_.get(), product, kWorkspaceBytes);
    if (const cublasStatus_t status = choose(plan, product); status != CUBLAS_STATUS_SUCCESS)
      return status;
    known = plans_.emplace(key, std::move(plan)).first;
  }
  return known->second.run(product, workspace_.data(), stream_);
}

cublasStatus_t Blas::choose(ProductPlan& plan, const Matmul& product) {
  const ProductChoice own = ProductPlan::choice_for(product);
  const auto tuned =
      std::ranges::find_if(choices_, [&](const ProductChoice& each) { return is_near(each, own); });
  if (tuned != choices_.end() && plan.adopt(std::bit_cast<cublasLtMatmulAlgo_t>(tuned->algorithm)))
    return CUBLAS_STATUS_SUCCESS;

  constexpr int kTimedCandidates = 8;
  std::vector<cublasLtMatmulAlgo_t> candidates;
  const cublasStatus_t status =
      plan.find_candidates(times_new_products_ ? kTimedCandidates : 1, candidates);
  if (status != CUBLAS_STATUS_SUCCESS) return status;
  plan.algorithm =
      candidates.size() > 1 ? fastest_of(candidates, plan, product) : candidates.front();
  if (times_new_products_)
    choices_.push_back(
        {own.kind, own.sizes, std::bit_cast<decltype(own.algorithm)>(plan.algorithm)});
  return status;
}

cublasLtMatmulAlgo_t Blas::fastest_of(const std::vector<cublasLtMatmulAlgo_t>& candidates,
                                      ProductPlan& plan, const Matmul& product) {
  constexpr int kRuns = 4;  // The first also loads the kernel's code.
  cublasLtMatmulAlgo_t fastest = candidates.front();
  double to_beat = HUGE_VAL;
  for (const cublasLtMatmulAlgo_t& candidate : candidates) {
    plan.algorithm = candidate;
    Timeline timeline(stream_);
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    timeline.mark();
    for (int run = 0; run < kRuns && status == CUBLAS_STATUS_SUCCESS; ++run) {
      status = plan.run(product, workspace_.data(), stream_);
      timeline.mark();
    }
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) continue;
    check(status, "in timing a matrix product");
    const double seconds = std::ranges::min(timeline.take_laps());
    if (seconds >= to_beat) continue;
    fastest = candidate;
    to_beat = kClearlyFaster * seconds;
  }
  return fastest;
}

void Blas::set_choices(std::vector<ProductChoice> choices) {
  choices_ = std::move(choices);
  plans_.clear();
}

}  // namespace headroom::cuda
