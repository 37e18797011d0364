// LayerNorm's backward pass in one trip through memory. A thread keeps the same eight columns for
// all of its rows, so the parameters' gradients add up in its registers.
#include "kernels/cuda/start.cuh"

namespace headroom::kernels {
namespace {

using Launch = LayerNormInOnePass;
constexpr int kColumns = Launch::kColumns, kRows = Launch::kRows, kWarps = Launch::kThreads / 32;
constexpr int kSums = 3;

template <class T>
struct Row {
  using Pack = Elements<T, kColumns>;

  bool exists;
  int64_t offset;
  float mean, scale;
  Pack x, dy, earlier{};
  Dropout::Mask factor{};

  // A thread with no work reads the last row, so that no branch keeps the loads apart.
  __device__ void load(const LayerNormBackward& k, int row, int column, bool has_columns) {
    exists = has_columns && row < k.rows;
    row = smaller(row, k.rows - 1);
    offset = int64_t{row} * k.width + column;
    x = Pack::load(k.x.as<T>() + offset);
    dy = Pack::load(k.dy.as<T>() + offset);
    if (k.accumulate && exists) earlier = Pack::load(k.dx.as<T>() + offset);
    const auto moments = Elements<float, 2>::load(k.moments.row<float>(row, 2));
    mean = moments[0];
    scale = moments[1];
    if (k.dbranch) factor = k.f.factor(row);
  }
  __device__ float unit(int i) const { return (x[i] - mean) * scale; }
};

// Adds up the sums of the threads that have the same columns, and writes the block's partial sums.
__device__ void write_sums(const Launch& launch, const float (&sums)[kSums][kColumns], int across,
                           bool writes) {
  __shared__ float4 all[2 * kSums][Launch::kThreads];
#pragma unroll
  for (int part = 0; part < 2 * kSums; ++part) {
    const float* own = sums[part / 2] + part % 2 * 4;
    all[part][threadIdx.x] = {own[0], own[1], own[2], own[3]};
  }
  __syncthreads();
  if (!writes) return;
  for (int part = 0; part < 2 * launch.sums(); ++part) {
    float4 total{};
    for (int first = 0; first + across <= Launch::kThreads; first += across) {
      const float4 each = all[part][first + threadIdx.x];
      total = {total.x + each.x, total.y + each.y, total.z + each.z, total.w + each.w};
    }
    float* row =
        launch.partials + (int64_t{blockIdx.x} * launch.sums() + part / 2) * launch.k.width;
    reinterpret_cast<float4*>(row)[2 * threadIdx.x + part % 2] = total;
  }
}

template <class T>
__global__ __launch_bounds__(Launch::kThreads, 2) void layer_norm_backward(Launch launch) {
  using Pack = Elements<T, kColumns>;
  // Rounds take turns with the two halves, so that each needs only one barrier.
  __shared__ float4 of_warps[2][kWarps];
  const LayerNormBackward& k = launch.k;
  const int across = Launch::threads_in_row(k.width), teams = Launch::kThreads / across;
  const int team = smaller<int>(threadIdx.x / across, teams - 1);
  const int wanted_column = (threadIdx.x - team * across) * kColumns;
  const bool has_columns = wanted_column < k.width;
  const int column = has_columns ? wanted_column : 0;
  const Pack weight = Pack::load(k.weight.as<T>() + column);
  const float share = 1.0F / static_cast<float>(k.width);

  float sums[kSums][kColumns] = {};
  int turn = 0;
  for (int64_t first = blockIdx.x * teams * kRows; first < k.rows;
       first += gridDim.x * teams * kRows, turn ^= 1) {
    Row<T> rows[kRows];
    float totals[kRows][2] = {};
#pragma unroll
    for (int r = 0; r < kRows; ++r)
      rows[r].load(k, static_cast<int>(first) + team * kRows + r, column, has_columns);
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
#pragma unroll
      for (int i = 0; i < kColumns; ++i) {
        totals[r][0] += rows[r].dy[i] * weight[i];
        totals[r][1] += rows[r].dy[i] * weight[i] * rows[r].unit(i);
      }
      for (float& total : totals[r]) total = sum_over_lanes<32>(has_columns ? total : 0);
    }
    if (lane_index() == 0)
      of_warps[turn][warp_index()] = {totals[0][0], totals[0][1], totals[1][0], totals[1][1]};
    __syncthreads();
    float means[kRows][2] = {};
    for (int warp = team * across / 32; warp < (team + 1) * across / 32; ++warp) {
      const float4 each = of_warps[turn][warp];
      means[0][0] += each.x * share;
      means[0][1] += each.y * share;
      means[1][0] += each.z * share;
      means[1][1] += each.w * share;
    }

#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const Row<T>& row = rows[r];
      if (!row.exists) continue;
      float gradient[kColumns];
      Pack result;
#pragma unroll
      for (int i = 0; i < kColumns; ++i) {
        gradient[i] = row.earlier[i] +
                      row.scale * (row.dy[i] * weight[i] - means[r][0] - row.unit(i) * means[r][1]);
        result.of[i] = gradient[i];
        sums[0][i] += row.dy[i] * row.unit(i);
        sums[1][i] += row.dy[i];
      }
      result.store(k.dx.as<T>() + row.offset);
      if (!k.dbranch) continue;
#pragma unroll
      for (int i = 0; i < kColumns; ++i) {
        gradient[i] *= row.factor(column + i);
        result.of[i] = gradient[i];
        sums[2][i] += gradient[i];
      }
      result.store(k.dbranch.as<T>() + row.offset);
    }
  }
  write_sums(launch, sums, across, team == 0 && has_columns);
}

}  // namespace

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const LayerNormInOnePass& k) {
  with_gpu_element(type, [&](auto element) {
    start_kernel(queue, layer_norm_backward<decltype(element)>, {dim3(k.blocks), Launch::kThreads},
                 k);
  });
}

}  // namespace headroom::kernels
