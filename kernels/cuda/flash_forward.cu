// Flash attention's forward pass. A block takes a tile of queries through all the keys that they
// see, and keeps each query's softmax up to date as it goes.
#include <cfloat>

#include "kernels/cuda/flash_tiles.cuh"

namespace headroom::kernels {
namespace {

using namespace flash;

// A query's softmax so far, in powers of two.
struct RunningSoftmax {
  float top = -FLT_MAX;
  float total = 0;  // Of this lane's columns.

  // Replaces row `r` of the scores with weights relative to the new top, and returns the factor by
  // which the earlier weights shrink.
  __device__ float take(HalfScores& scores, int r, const Query& query, int first_key, float scale) {
    if (!query.sees_all(first_key, first_key + kHalf - 7)) {
#pragma unroll
      for (int i = 0; i < kHalf / 4; ++i) {
        if (!query.sees(first_key + i / 2 * 8 + i % 2)) scores[i / 2].of[r][i % 2] = -HUGE_VALF;
      }
    }
    float largest = scores[0].of[r][0];
#pragma unroll
    for (int i = 1; i < kHalf / 4; ++i) largest = fmaxf(largest, scores[i / 2].of[r][i % 2]);
    for (int mask = 1; mask < 4; mask *= 2)
      largest = fmaxf(largest, __shfl_xor_sync(kWholeWarp, largest, mask));
    const float before = top;
    top = fmaxf(top, largest * scale);
    const float shrinking = exp2_of(before - top);
    total *= shrinking;
#pragma unroll
    for (int i = 0; i < kHalf / 4; ++i) {
      float& score = scores[i / 2].of[r][i % 2];
      score = exp2_of(fmaf(score, scale, -top));
      total += score;
    }
    return shrinking;
  }
};

// Each takes 16 bits in the tile.
template <class T, int width>
__device__ void stage_low_bits(SharedTile<width> tile, const Sums16x8* y) {
  const auto rows = tile.writer(16 * fresh_warp_index());
#pragma unroll
  for (int c = 0; c < width; c += 16) {
    Fragment bits;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float* pair = y[c / 8 + i / 2].of[i % 2];
      bits.of[i] = __byte_perm(LowBits<T>::of(pair[0]), LowBits<T>::of(pair[1]), 0x5410);
    }
    rows.store(c, bits);
  }
}

template <class W>
__device__ void write_low_bits(const FlashAttention& a, SharedTile<W::kValue> tile, int head,
                               int first_row, int rows) {
  constexpr int kAcross = W::kValue / W::kPiece;
  const int column = threadIdx.x % kAcross * W::kPiece;
  if (column >= a.y.count) return;
  for (int row = threadIdx.x / kAcross; row < smaller(rows, int{kTile});
       row += kThreads / kAcross) {
    const auto pairs =
        Elements<uint32_t, W::kPiece / 2>::load(tile.template at<uint32_t>(row, column));
    Elements<uint32_t, W::kPiece / 4> bytes;
    for (int i = 0; i < W::kPiece / 4; ++i)
      bytes.of[i] = __byte_perm(pairs.of[2 * i], pairs.of[2 * i + 1], 0x6420);
    bytes.store(reinterpret_cast<uint32_t*>(
        a.low_bits + (int64_t{first_row + row} * a.heads + head) * a.y.count + column));
  }
}

template <class T, class W>
__global__ __launch_bounds__(kThreads, 2) void flash_forward(FlashAttention a) {
  extern __shared__ __align__(128) std::byte shared[];
  const Tiles<T, W> tiles(a, blockIdx.x % a.heads, shared);
  const Ragged::Place place = a.query_tiles.place(blockIdx.x / a.heads);
  const Utterance u(a, place.utterance);
  const int first_query = place.position * kTile,
            own_query = first_query + 16 * fresh_warp_index() + Sums16x8::row(0);
  tiles.load_queries(u, first_query);

  Sums16x8 y[W::kValue / 8];
  RunningSoftmax softmax[2];
  for (int sweep = 0; sweep < sweeps_of(a); ++sweep) {
    const Query queries[2] = {{a, u, tiles.head, sweep, own_query},
                              {a, u, tiles.head, sweep, own_query + 8}};
    const IndexRange keys = keys_in_view(a, u, sweep, first_query);
    for (int first_key = keys.first; first_key < keys.end; first_key += kTile) {
      __syncthreads();
      tiles.load_keys(u, first_key);
      if (tiles.has_positions(sweep))
        tiles.slide_table(first_query, first_key, first_key == keys.first);
      finish_copies();
      if (!warp_has_rows(first_query, u.queries)) continue;
      BandOverlap overlap;
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        if (first_key + kHalf * half >= keys.end) break;
        const int own_key = first_key + kHalf * half + Sums16x8::column();
        HalfScores scores;
        tiles.compute_scores(sweep, half, tiles.swap_of(first_key), scores, overlap);
#pragma unroll
        for (int r = 0; r < 2; ++r) {
          const float shrinking = softmax[r].take(scores, r, queries[r], own_key, a.scale * kLog2E);
#pragma unroll
          for (int i = 0; i < W::kValue / 4; ++i) y[i / 2].of[r][i % 2] *= shrinking;
        }
        if (a.dropout.rate > 0) {
#pragma unroll
          for (int i = 0; i < kHalf / 2; ++i) {
            if (!queries[i / 2 % 2].keeps(a, own_key + i / 4 * 8 + i % 2))
              scores[i / 4].of[i / 2 % 2][i % 2] = 0;
          }
        }
#pragma unroll
        for (int n = 0; n < 2; ++n)
          tiles.add_product(y, pack<T>(scores[2 * n], scores[2 * n + 1]), tiles.v,
                            kHalf * half + 16 * n);
      }
    }
  }

#pragma unroll
  for (int r = 0; r < 2; ++r) {
    const float total = sum_over_lanes<4>(softmax[r].total), share = a.dropout_scale / total;
#pragma unroll
    for (int i = 0; i < W::kValue / 4; ++i) y[i / 2].of[r][i % 2] *= share;
    if (own_query + 8 * r < u.queries && Sums16x8::column() == 0)
      a.normalizers[int64_t{u.first_query + own_query + 8 * r} * a.heads + tiles.head] =
          softmax[r].top + __log2f(total);
  }
  finish_copies();
  tiles.stage(tiles.v, y);
  const SharedTile<W::kValue> low_bits{tiles.k.memory};
  stage_low_bits<T>(low_bits, y);
  __syncthreads();
  write_low_bits<W>(a, low_bits, tiles.head, u.first_query + first_query, u.queries - first_query);
  tiles.write(tiles.v, a.y, u.first_query + first_query, u.queries - first_query);
}

}  // namespace

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const FlashAttentionForward& k) {
  with_layout(type, k.a.shape, [&](auto element, auto widths) {
    using W = decltype(widths);
    start_kernel(
        queue, flash_forward<decltype(element), W>,
        {dim3(k.a.query_tiles.rows * k.a.heads), kThreads, k.a.table.first ? W::kDy : W::kTable},
        k.a);
  });
}

}  // namespace headroom::kernels
