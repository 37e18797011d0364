// The sums that come before and after flash attention's backward pass. The first kernel takes each
// query's dot product of y and dy, which the softmax's gradient needs. The second adds up the
// partial gradients of the position table.
#include "kernels/cuda/flash_tiles.cuh"

namespace headroom::kernels {
namespace {

using namespace flash;

constexpr int kSmallBlock = 256;

template <class T, class W>
__global__ __launch_bounds__(kSmallBlock) void flash_expectations(FlashAttentionBackward k) {
  using Piece = Elements<T, W::kPiece>;
  constexpr int kLanes = W::kValue / W::kPiece;  // For each query and head.
  const FlashAttention& a = k.a;
  const int row = blockIdx.x * (kSmallBlock / 32) + fresh_warp_index();
  if (row >= a.query_frames.rows) return;
  const int column = lane_index() % kLanes * W::kPiece;
  for (int first = 0; first < a.heads; first += 32 / kLanes) {
    const int head = first + lane_index() / kLanes;
    float sum = 0;
    if (head < a.heads && column < a.y.count) {
      const Piece y = Piece::load(a.y.row<T>(row) + head * a.y.count + column),
                  dy = Piece::load(k.dy.row<T>(row) + head * a.y.count + column);
      const auto low_bits = Elements<int8_t, W::kPiece>::load(
          a.low_bits + (int64_t{row} * a.heads + head) * a.y.count + column);
#pragma unroll
      for (int i = 0; i < W::kPiece; ++i) sum += LowBits<T>::restore(y[i], low_bits.of[i]) * dy[i];
    }
    sum = sum_over_lanes<kLanes>(sum);
    if (head < a.heads && column == 0) k.expected[int64_t{row} * a.heads + head] = sum;
  }
}

// Each row of the table is in two neighbouring diagonals' sums, for each chunk.
template <class T>
__global__ __launch_bounds__(kSmallBlock) void flash_table_gradient(FlashAttentionBackward k) {
  const FlashAttention& a = k.a;
  const int row = blockIdx.x, padded_width = round_up(a.table.count, 16);
  const int place = row - a.table_rows / 2 + k.sizes.diagonals / 2 * kTile + kTile - 1;
  for (int column = 4 * threadIdx.x; column < k.dtable.stride; column += 4 * kSmallBlock) {
    const int head = column / a.table.count;
    float sums[4] = {};
    for (int diagonal = larger((place + 1) / kTile - 1, 0);
         diagonal < k.sizes.diagonals && head < a.heads; ++diagonal) {
      const int own_row = kTile * diagonal + 2 * (kTile - 1) - place;
      if (own_row >= 2 * kTile) break;
      for (int chunk = 0; chunk < k.sizes.chunks; ++chunk) {
        const int64_t block = (int64_t{chunk} * k.sizes.diagonals + diagonal) * a.heads + head;
        const auto part = Elements<float, 4>::load(
            k.table_sums + (block * 2 * kTile + own_row) * padded_width + column % a.table.count);
        for (int i = 0; i < 4; ++i) sums[i] += part[i];
      }
    }
    Elements<T, 4>{{sums[0], sums[1], sums[2], sums[3]}}.store(k.dtable.row<T>(row) + column);
  }
}

}  // namespace

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const FlashExpectations& k) {
  with_layout(type, k.k.a.shape, [&](auto element, auto widths) {
    start_kernel(queue, flash_expectations<decltype(element), decltype(widths)>,
                 {dim3(ceil_div(k.k.a.query_frames.rows, kSmallBlock / 32)), kSmallBlock}, k.k);
  });
}

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const FlashTableGradient& k) {
  with_narrow_element(type, [&](auto element) {
    start_kernel(queue, flash_table_gradient<decltype(element)>,
                 {dim3(k.k.a.table_rows), kSmallBlock}, k.k);
  });
}

}  // namespace headroom::kernels
