#pragma once

#include "kernels/cuda/tensor_cores.cuh"

// What the two passes of flash attention share. A block works on a tile of 64 queries and 64 keys
// of one head. The scores by position are a product with the 128 rows of the table that the tile
// can need, and each query's row of them is then shifted into place between lanes.
namespace headroom::kernels::flash {

inline constexpr int kTile = kTileFrames, kWarps = kTile / 16, kThreads = 32 * kWarps;
// Unrolling more steps of a product of scores makes the backward pass spill registers.
inline constexpr int kUnrolledSteps = 2;
// A warp has 16 queries. It takes a tile's keys in two halves, to need fewer registers.
inline constexpr int kHalf = kTile / 2;

template <int key, int value, int position, bool narrow>
struct Widths {
  static constexpr int kKey = key, kValue = value, kPosition = position;
  // Narrow heads have position queries of their own, may fill their tiles only in part, and are
  // aligned to only 8 bytes.
  static constexpr bool kNarrow = narrow;
  static constexpr int kPiece = narrow ? 4 : 8;  // The elements that one instruction copies.

  // Offsets in shared memory. The backward pass needs all of it, and cards with 99 KiB must have
  // room. So it keeps a tile's weights over the table, or over the keys and values.
  static constexpr int kRowBytes = 2 * kTile;
  static constexpr int kQ = round_up(2 * 2 * key, 128), kR = kQ + kRowBytes * key;
  static constexpr int kK = kR + (narrow ? kRowBytes * position : 0), kV = kK + kRowBytes * key;
  static constexpr int kTable = kV + kRowBytes * value, kDy = kTable + 2 * kRowBytes * position;
  static constexpr int kSpare = kDy + kRowBytes * value,
                       kEnd = kSpare + (narrow ? 2 * kRowBytes * kTile : 0);
  static_assert(kEnd <= 99 << 10);
};

// Calls `use` with an element, and with the Widths.
template <class Use>
void with_layout(DType type, FlashShape shape, const Use& use) {
  with_narrow_element(type, [&](auto element) {
    if (shape == FlashShape::k64) return use(element, Widths<64, 64, 64, false>{});
    if (shape == FlashShape::k128) return use(element, Widths<128, 128, 128, false>{});
    use(element, Widths<32, 16, 16, true>{});
  });
}

// The scores of a warp's queries with half a tile of keys.
using HalfScores = Sums16x8[kHalf / 8];
// The same by distance. Column z of row a is for the key z + a - 15 of that half.
using HalfBand = Sums16x8[(kHalf + 16) / 8];
// The last 16 columns of the first half's band, which are also the first of the second half's.
using BandOverlap = Sums16x8[2];

// Takes rows of eight columns that start `by` columns (0 to 8) into `left` and go on in `right`.
// The four lanes that share a row must give the same `by`.
class Shift {
 public:
  __device__ explicit Shift(int by) : by_(by), column_(Sums16x8::column()) {}

  __device__ void take(const float (&left)[2], const float (&right)[2], float (&to)[2]) const {
    const float even = column_ < by_ ? right[0] : left[0],
                odd = column_ + 1 < by_ ? right[1] : left[1];
#pragma unroll
    for (int i = 0; i < 2; ++i)
      to[i] = __shfl_sync(kWholeWarp, ((i + by_) & 1) != 0 ? odd : even,
                          (column_ + i + by_) >> 1 & 3, 4);
  }

 private:
  int by_, column_;
};

// The eight bits of a float that follow those which rounding it to T keeps, as a signed number.
template <class T>
struct LowBits {
  static constexpr int kShift = std::is_same_v<T, Bf16> ? 8 : 5;

  __device__ static int of(float value) {
    return smaller(larger((__float_as_int(value) - __float_as_int(T(value))) >> kShift, -128), 127);
  }
  __device__ static float restore(float rounded, int low) {
    return rounded == 0 ? 0 : __int_as_float(__float_as_int(rounded) + low * (1 << kShift));
  }
};

// An utterance's rows of the queries and of the keys.
struct Utterance {
  int index, first_query, queries, first_key, keys;

  __device__ Utterance(const FlashAttention& a, int utterance)
      : index(utterance),
        first_query(a.query_frames.offsets[utterance]),
        queries(a.query_frames.length(utterance)),
        first_key(a.key_frames.offsets[utterance]),
        keys(a.key_frames.length(utterance)) {}
};

// Whether any of this warp's 16 rows of the tile that starts at `first` is among the `count`.
__device__ inline bool warp_has_rows(int first, int count) {
  return first + 16 * fresh_warp_index() < count;
}

// A mask with global frames takes two sweeps over the tiles, because the scores of those frames
// have neither positions nor biases.
enum Sweep { kBand, kGlobal };

__device__ inline int sweeps_of(const FlashAttention& a) {
  return a.mask.global_frames > 0 ? 2 : 1;
}

// The keys that any query of a tile sees.
__device__ inline IndexRange keys_in_view(const FlashAttention& a, const Utterance& u, int sweep,
                                          int first_query) {
  const int global = a.mask.global_frames;
  if (sweep == kGlobal) return {0, first_query < global ? u.keys : smaller(global, u.keys)};
  return {a.mask.first_key(first_query),
          a.mask.end_key(smaller(first_query + kTile, u.queries) - 1, u.keys)};
}

// One of the two queries for which a lane has scores.
struct Query {
  int first = 0, count = 0;  // The keys that it sees.
  int flip = 0;              // Global frames, as extra keys, draw their dropout at -1 - key.
  RandomKey key;             // Of its dropout.

  __device__ Query(const FlashAttention& a, const Utterance& u, int head, int sweep, int query) {
    const int global = a.mask.global_frames;
    if (query >= u.queries) return;
    if (sweep == kGlobal) {
      count = query < global ? u.keys : global;
      flip = query < global ? 0 : -1;
    } else if (query >= global) {
      first = a.mask.first_key(query);
      count = a.mask.end_key(query, u.keys) - first;
    }
    if (a.dropout.rate > 0) key = a.dropout.mask(u.index, int64_t{query} * a.heads + head).key;
  }
  __device__ bool sees(int frame) const {
    return static_cast<unsigned>(frame - first) < static_cast<unsigned>(count);
  }
  __device__ bool sees_all(int from, int last) const {
    return from >= first && last < first + count;
  }
  __device__ bool keeps(const FlashAttention& a, int frame) const {
    return key.bits(frame ^ flip) >= a.dropout_threshold;
  }
};

// A block's tiles of one head in shared memory, and the steps that both passes take with them.
template <class T, class W>
class Tiles {
 public:
  enum Bias { kContentBias, kPositionBias };

  __device__ Tiles(const FlashAttention& attention, int own_head, std::byte* shared)
      : a(attention),
        head(own_head),
        memory(shared),
        q{shared + W::kQ},
        k{shared + W::kK},
        v{shared + W::kV},
        dy{shared + W::kDy},
        r{shared + (W::kNarrow ? W::kR : W::kQ)},
        table{shared + W::kTable} {
    for (int i = threadIdx.x; i < kBiases; i += kThreads) {
      const Pointer bias = i < W::kKey ? a.content_bias : a.position_bias;
      reinterpret_cast<T*>(memory)[i] = bias ? bias.row<T>(head, W::kKey)[i % W::kKey] : T(0.0F);
    }
  }

  __device__ bool has_positions(int sweep) const { return sweep == kBand && a.table.first; }
  __device__ const T* bias(Bias which) const {
    return reinterpret_cast<const T*>(memory) + which * W::kKey;
  }

  // These start copies. Rows beyond the utterance get zeros.
  __device__ void load_queries(const Utterance& u, int first) const {
    load<kTile>(q, a.q, u.first_query, first, 1, u.queries);
    if (W::kNarrow) load<kTile>(r, a.r, u.first_query, first, 1, u.queries);
  }
  __device__ void load_dy(const Columns& from, const Utterance& u, int first) const {
    load<kTile>(dy, from, u.first_query, first, 1, u.queries);
  }
  __device__ void load_keys(const Utterance& u, int first) const {
    load<kTile>(k, a.k, u.first_key, first, 1, u.keys);
    load<kTile>(v, a.v, u.first_key, first, 1, u.keys);
  }
  // Row 63 + j - i of the table's tile is for query i and key j.
  // Along a row or a column of tiles, each needs half of the table's rows that the last one had.
  // Those stay in place, so the halves of every other tile are swapped: its row i is at i ^ swap.
  // `frame` is the tile's first along that line.
  __device__ static int swap_of(int frame) { return frame & kTile; }
  __device__ std::byte* table_half(int row, int swap) const {
    return table.memory + (row ^ swap) * table.kRowBytes;
  }
  __device__ void load_table_halves(int first_query, int first_key, int swap,
                                    IndexRange rows) const {
    for (int row = rows.first; row < rows.end; row += kTile) {
      load<kTile>(decltype(table){table_half(row, swap)}, a.table, 0,
                  a.table_rows / 2 + first_query - first_key + kTile - 1 - row, -1, a.table_rows);
    }
  }
  __device__ void slide_table(int first_query, int first_key, bool is_first) const {
    load_table_halves(first_query, first_key, swap_of(first_key),
                      {is_first ? 0 : kTile, 2 * kTile});
  }
  // The table's row for column 0 of this warp's HalfBand.
  __device__ static int band_start(int half) {
    return kHalf * half + kTile - 16 * (fresh_warp_index() + 1);
  }

  // The scores, before their scale. They must start as zeros. The first half must come first, with
  // the same `overlap`.
  __device__ void compute_scores(int sweep, int half, int swap, HalfScores& scores,
                                 BandOverlap& overlap) const {
    if (!has_positions(sweep)) return add_scores(scores, q, k, half);
    HalfBand band;
    if constexpr (W::kNarrow) {
      add_scores(scores, q, k, half);
      add_transposed<3>(band, r.left_operand(16 * fresh_warp_index(), 0), table, band_start(half),
                        0, swap);
    } else {
      add_biased_scores(scores, band, half, swap);
#pragma unroll
      for (int n = 0; n < 2; ++n) {
        if (half == 1) band[n] = overlap[n];
        overlap[n] = band[kHalf / 8 + n];
      }
    }
    const Shift shift(7 - Sums16x8::row(0));
#pragma unroll
    for (int n = 0; n < kHalf / 8; ++n) {
      float shifted[2][2];
      shift.take(band[n + 1].of[0], band[n + 2].of[0], shifted[0]);
      shift.take(band[n].of[1], band[n + 1].of[1], shifted[1]);
#pragma unroll
      for (int i = 0; i < 4; ++i) scores[n].of[i / 2][i % 2] += shifted[i / 2][i % 2];
    }
  }

  // Adds the products of a warp's rows of `left` with half of the rows of `right`.
  template <int width>
  __device__ static void add_scores(HalfScores& scores, SharedTile<width> left,
                                    SharedTile<width> right, int half) {
    const int row = 16 * fresh_warp_index();
#pragma unroll kUnrolledSteps
    for (int c = 0; c < width; c += 16)
      add_transposed<2>(scores, left.left_operand(row, c), right, kHalf * half, c);
  }

  // sums += left times 16 rows of the tile.
  template <int width>
  __device__ static void add_product(Sums16x8* sums, const Fragment& left, SharedTile<width> tile,
                                     int row) {
#pragma unroll
    for (int c = 0; c < width; c += 16)
      multiply_add<T>(sums + c / 8, left, tile.right_operand(row, c));
  }

  // Puts a warp's sums in 16 rows of the tile, by default its own.
  template <int width, int count>
  __device__ static void stage(SharedTile<width> tile, const Sums16x8 (&sums)[count],
                               int row = 16 * fresh_warp_index(), unsigned column = 0) {
    const auto rows = tile.writer(row);
#pragma unroll
    for (int n = 0; n < count; n += 2) rows.store(column + 8 * n, pack<T>(sums[n], sums[n + 1]));
  }

  // Writes the first `rows` rows of a staged tile, if `to` is given.
  template <int width>
  __device__ void write(SharedTile<width> tile, const Columns& to, int first_row, int rows) const {
    using Piece = Elements<T, W::kPiece>;
    constexpr int kAcross = width / W::kPiece;
    const int column = threadIdx.x % kAcross * W::kPiece;
    if (!to.first || column >= to.count) return;
    for (int row = threadIdx.x / kAcross; row < smaller(rows, int{kTile});
         row += kThreads / kAcross)
      Piece::load(tile.template at<T>(row, column))
          .store(to.row<T>(first_row + row) + head * to.count + column);
  }

  const FlashAttention& a;
  const int head;
  std::byte* const memory;
  const SharedTile<W::kKey> q, k;
  const SharedTile<W::kValue> v, dy;
  const SharedTile<W::kPosition> r, table;

 private:
  static constexpr int kBiases = W::kNarrow ? 0 : 2 * W::kKey;

  // Adds `left` times the transposes of `count` fragments of the tile, each below the last.
  template <int count, int width>
  __device__ static void add_transposed(Sums16x8* sums, const Fragment& left,
                                        SharedTile<width> tile, int row, int column, int swap = 0) {
#pragma unroll
    for (int n = 0; n < count; ++n)
      multiply_add<T>(sums + 2 * n, left,
                      tile.transposed_right_operand((row + 16 * n) ^ swap, column));
  }

  // Reading shared memory is what bounds these kernels. So one load of the queries serves both
  // products, and one more gives both biases: all the rows of a quarter have the same address.
  __device__ void add_biased_scores(HalfScores& scores, HalfBand& band, int half, int swap) const {
    const int row = 16 * fresh_warp_index(), first_offset = band_start(half);
    const auto biases = static_cast<uint32_t>(
        __cvta_generic_to_shared(bias(Bias(lane_index() / 16)) + (lane_index() & 8)));
#pragma unroll kUnrolledSteps
    for (int c = 0; c < W::kKey; c += 16) {
      const Fragment queries = q.left_operand(row, c), b = load_fragment<false>(biases + 2 * c);
      add_transposed<2>(scores, add<T>(queries, {{b.of[0], b.of[0], b.of[1], b.of[1]}}), k,
                        kHalf * half, c);
      const Fragment by_position = add<T>(queries, {{b.of[2], b.of[2], b.of[3], b.of[3]}});
      if (half == 0) add_transposed<1>(band, by_position, table, first_offset, c, swap);
      add_transposed<2>(band + 2, by_position, table, first_offset + 16, c, swap);
    }
  }

  // Row i of the tile gets row `first + step * i` of the `count` that start at `origin`.
  template <int rows, int width>
  __device__ void load(SharedTile<width> tile, const Columns& from, int origin, int first, int step,
                       int count) const {
    constexpr int kAcross = width / W::kPiece, kDown = kThreads / kAcross;
    const unsigned thread = fresh_thread_index();
    const int column = thread % kAcross * W::kPiece, own = thread / kAcross;
    const bool has_column = !W::kNarrow || column < from.count;
    int row = first + step * own;
    const T* source = from.row<T>(origin + row) + head * from.count + column;
    const int64_t stride = int64_t{step * kDown} * from.stride;
    const uint32_t to = tile.address(own, column);
// Unrolled any further, its addresses would be kept in registers throughout the kernel.
#pragma unroll 4
    for (int i = 0; i < rows; i += kDown, row += step * kDown, source += stride) {
      start_copy<2 * W::kPiece>(
          to + i * tile.kRowBytes, source,
          has_column && static_cast<unsigned>(row) < static_cast<unsigned>(count));
    }
  }
};

}  // namespace headroom::kernels::flash
