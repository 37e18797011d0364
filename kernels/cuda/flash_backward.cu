// Flash attention's backward pass. Each gradient is a sum over tiles in another direction: that of
// the queries along a row of tiles, those of the keys and values down a column, and that of the
// table along a diagonal. A block takes one such line and computes its tiles' scores again. No two
// blocks then add to the same value, so the results are the same on every run.
#include "kernels/cuda/flash_tiles.cuh"

namespace headroom::kernels {
namespace {

using namespace flash;

// For half a tile: the weights after dropout, and the gradient of the scores.
struct HalfGradient {
  HalfScores weights, dscores;

  // The gradient of the scores by position, as the three fragments of a HalfBand.
  template <class T>
  __device__ void to_band(Fragment* fragments) const {
    HalfBand band;
    const Shift shift(Sums16x8::row(0) + 1);
#pragma unroll
    for (int n = 0; n <= kHalf / 8; ++n) {
      const Sums16x8 left = n > 0 ? dscores[n - 1] : Sums16x8{},
                     right = n < kHalf / 8 ? dscores[n] : Sums16x8{};
      shift.take(left.of[0], right.of[0], band[n + 1].of[0]);
      shift.take(left.of[1], right.of[1], band[n].of[1]);
    }
#pragma unroll
    for (int n = 0; n < 3; ++n) fragments[n] = pack<T>(band[2 * n], band[2 * n + 1]);
  }
};

// A lane's two queries, with what the earlier launches have saved about them.
struct Queries {
  Query of[2];
  float normalizers[2] = {}, expected[2] = {};

  __device__ Queries(const FlashAttentionBackward& k, const Utterance& u, int head, int sweep,
                     int first_query)
      : of{{k.a, u, head, sweep, own(first_query, 0)}, {k.a, u, head, sweep, own(first_query, 1)}} {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const int64_t index =
          int64_t{u.first_query + smaller(own(first_query, r), u.queries - 1)} * k.a.heads + head;
      normalizers[r] = k.a.normalizers[index];
      expected[r] = k.expected[index];
    }
  }
  __device__ static int own(int first_query, int r) {
    return first_query + 16 * fresh_warp_index() + Sums16x8::row(r);
  }
};

template <class T, class W>
class Backward {
 public:
  __device__ Backward(const FlashGradients& launch, std::byte* shared)
      : k_(launch.k),
        a_(launch.k.a),
        tiles_(a_, blockIdx.x % a_.heads, shared),
        bias_sums_(launch.bias_sums) {}

  __device__ void along_row(int tile) const {
    const Ragged::Place place = a_.query_tiles.place(tile);
    const Utterance u(a_, place.utterance);
    const int first_query = place.position * kTile;
    tiles_.load_queries(u, first_query);
    tiles_.load_dy(k_.dy, u, first_query);

    Sums16x8 dq[W::kKey / 8], dr[W::kPosition / 8];
#pragma unroll 1
    for (int sweep = 0; sweep < sweeps_of(a_); ++sweep) {
      const Queries queries(k_, u, tiles_.head, sweep, first_query);
      const IndexRange keys = keys_in_view(a_, u, sweep, first_query);
      for (int first_key = keys.first; first_key < keys.end; first_key += kTile) {
        __syncthreads();
        tiles_.load_keys(u, first_key);
        if (tiles_.has_positions(sweep))
          tiles_.slide_table(first_query, first_key, first_key == keys.first);
        finish_copies();
        if (!warp_has_rows(first_query, u.queries)) continue;
        BandOverlap overlap;
#pragma unroll 1
        for (int half = 0; half < 2 && first_key + kHalf * half < keys.end; ++half) {
          const int swap = tiles_.swap_of(first_key);
          const HalfGradient g = differentiate(queries, sweep, first_key, half, overlap, swap);
#pragma unroll
          for (int n = 0; n < 2; ++n)
            tiles_.add_product(dq, pack<T>(g.dscores[2 * n], g.dscores[2 * n + 1]), tiles_.k,
                               kHalf * half + 16 * n);
          if (!tiles_.has_positions(sweep)) continue;
          Fragment band[3];
          g.to_band<T>(band);
#pragma unroll
          for (int n = 0; n < 3; ++n)
            tiles_.add_product(dr, band[n], tiles_.table,
                               (tiles_.band_start(half) + 16 * n) ^ swap);
        }
      }
      // The biases' gradients leave out the global frames' scores, which the next sweep adds.
      if (sweep == kBand && a_.table.first && bias_sums_ != nullptr) sum_for_biases(tile, dq, dr);
    }

    if constexpr (!W::kNarrow) {
#pragma unroll
      for (int i = 0; i < W::kKey / 2; ++i)
        dq[i / 4].of[i / 2 % 2][i % 2] += dr[i / 4].of[i / 2 % 2][i % 2];
    }
    finish_copies();
    tiles_.stage(tiles_.q, dq);
    if constexpr (W::kNarrow) tiles_.stage(tiles_.r, dr);
    __syncthreads();
    tiles_.write(tiles_.q, k_.dq, u.first_query + first_query, u.queries - first_query);
    if constexpr (W::kNarrow)
      tiles_.write(tiles_.r, k_.dr, u.first_query + first_query, u.queries - first_query);
    if (k_.dinput_sums) sum_columns(tiles_.q, tile, kOfQueries);
  }

  __device__ void down_column(int tile) const {
    const Ragged::Place place = a_.key_tiles.place(tile);
    const Utterance u(a_, place.utterance);
    const int first_key = place.position * kTile;
    tiles_.load_keys(u, first_key);
    // With the widest heads, the weights and their gradients fit in the half of the table that the
    // next tile does not need.
    constexpr bool kFitsInHalf = W::kPosition >= 2 * kTile;

    // A warp sums the gradients of kSets sets of 16 keys, in one of kSets parts of their columns.
    // With two, each fragment of q and dy that it reads serves twice.
    constexpr int kSets = W::kNarrow ? 1 : 2, kKeyPart = W::kKey / kSets,
                  kValuePart = W::kValue / kSets;
    const auto own_key = [](int set) { return 16 * (fresh_warp_index() / kSets * kSets + set); };
    const auto own_part = [] { return fresh_warp_index() % kSets; };
    Sums16x8 dk[kSets][kKeyPart / 8], dv[kSets][kValuePart / 8];
#pragma unroll 1
    for (int sweep = 0; sweep < sweeps_of(a_); ++sweep) {
      const IndexRange rows = queries_near(u, sweep, first_key);
      Sums16x8 totals;
      for (int first_query = rows.first, next = -1; first_query < rows.end; first_query += kTile) {
        if (!sees(u, sweep, first_query, first_key)) continue;
        const int swap = kFitsInHalf ? tiles_.swap_of(first_query) : 0;
        const bool has_half = kFitsInHalf && first_query == next;
        next = first_query + kTile;
        __syncthreads();
        tiles_.load_queries(u, first_query);
        tiles_.load_dy(k_.dy, u, first_query);
        if (tiles_.has_positions(sweep))
          tiles_.load_table_halves(first_query, first_key, swap, {0, has_half ? kTile : 2 * kTile});
        const Queries queries(k_, u, tiles_.head, sweep, first_query);
        finish_copies();

        Fragment own_weights[4], own_dscores[4];
        BandOverlap overlap;
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          if (!has_scores(u, first_query, first_key, half)) break;
          const HalfGradient g = differentiate(queries, sweep, first_key, half, overlap, swap);
#pragma unroll
          for (int n = 0; n < 2; ++n) {
            own_weights[2 * half + n] = pack<T>(g.weights[2 * n], g.weights[2 * n + 1]);
            own_dscores[2 * half + n] = pack<T>(g.dscores[2 * n], g.dscores[2 * n + 1]);
          }
        }
        __syncthreads();
        const SharedTile<kTile> weights{W::kNarrow
                                            ? tiles_.memory + W::kSpare
                                            : tiles_.table_half(kFitsInHalf ? kTile : 0, swap)};
        const SharedTile<kTile> dscores{weights.memory + kTile * weights.kRowBytes};
        const auto weight_rows = weights.writer(16 * fresh_warp_index()),
                   dscore_rows = dscores.writer(16 * fresh_warp_index());
#pragma unroll
        for (int n = 0; n < 4; ++n) {
          weight_rows.store(16 * n, own_weights[n]);
          dscore_rows.store(16 * n, own_dscores[n]);
        }
        __syncthreads();

        const int key = own_key(0), part = own_part();
        if (first_key + key >= u.keys) continue;
#pragma unroll 1
        for (int row = 0; row < smaller(u.queries - first_query, int{kTile}); row += 16) {
          Fragment left[kSets];
          for (int set = 0; set < kSets; ++set)
            left[set] = weights.transposed_left_operand(row, key + 16 * set);
          add_products(dv, left, tiles_.dy, row, part * kValuePart);
          for (int set = 0; set < kSets; ++set) {
            left[set] = dscores.transposed_left_operand(row, key + 16 * set);
            add_totals(totals, set, left[set]);
          }
          add_products(dk, left, tiles_.q, row, part * kKeyPart);
        }
      }
      if (!tiles_.has_positions(sweep)) continue;
      for (int set = 0; set < kSets; ++set)
        add_bias_part(dk[set], totals, set,
                      tiles_.bias(tiles_.kContentBias) + own_part() * kKeyPart);
    }

    finish_copies();
#pragma unroll
    for (int set = 0; set < kSets; ++set) {
      tiles_.stage(tiles_.k, dk[set], own_key(set), own_part() * kKeyPart);
      tiles_.stage(tiles_.v, dv[set], own_key(set), own_part() * kValuePart);
    }
    __syncthreads();
    tiles_.write(tiles_.k, k_.dk, u.first_key + first_key, u.keys - first_key);
    tiles_.write(tiles_.v, k_.dv, u.first_key + first_key, u.keys - first_key);
    if (!k_.dinput_sums) return;
    sum_columns(tiles_.k, tile, kOfKeys);
    sum_columns(tiles_.v, tile, kOfValues);
  }

  // `task` counts the diagonals of each chunk of utterances in turn.
  __device__ void along_diagonal(int task) const {
    // From a tile's keys to its queries.
    const int distance = (task % k_.sizes.diagonals - k_.sizes.diagonals / 2) * kTile;
    tiles_.load_table_halves(distance, 0, 0, {0, 2 * kTile});
    const SharedTile<2 * kTile> bands{tiles_.memory + (W::kNarrow ? W::kSpare : W::kK)};

    // A warp has two sets of 16 rows of the table, a tile apart. That evens out the work.
    Sums16x8 dtable[2][W::kPosition / 8], totals;
    for (int index = task / k_.sizes.diagonals; index < a_.query_frames.utterances;
         index += k_.sizes.chunks) {
      const Utterance u(a_, index);
      for (int first_query = larger(distance, 0); first_query < u.queries + smaller(distance, 0);
           first_query += kTile) {
        const int first_key = first_query - distance;
        if (!sees(u, kBand, first_query, first_key)) continue;
        __syncthreads();
        tiles_.load_queries(u, first_query);
        tiles_.load_dy(k_.dy, u, first_query);
        tiles_.load_keys(u, first_key);
        const Queries queries(k_, u, tiles_.head, kBand, first_query);
        finish_copies();

        Fragment band[5], second[3];
        BandOverlap overlap;
        if (has_scores(u, first_query, first_key, 0))
          differentiate(queries, kBand, first_key, 0, overlap).template to_band<T>(band);
        if (has_scores(u, first_query, first_key, 1))
          differentiate(queries, kBand, first_key, 1, overlap).template to_band<T>(second);
        // The halves share a fragment, in which each has zeros where the other has values.
        for (int i = 0; i < 4; ++i) band[2].of[i] |= second[0].of[i];
        band[3] = second[1];
        band[4] = second[2];
        __syncthreads();
        const auto rows = bands.writer(16 * fresh_warp_index());
        const unsigned start = tiles_.band_start(0);
#pragma unroll
        for (int n = 0; n < 5; ++n) rows.store((start + 16 * n) % (2 * kTile), band[n]);
        __syncthreads();

#pragma unroll
        for (int set = 0; set < 2; ++set) {
          // Only these queries have a band that reaches the set.
          const int edge = kTile - 16 * (fresh_warp_index() + 1);
          const int end = smaller(set == 0 ? kTile : edge + 16, u.queries - first_query);
#pragma unroll 1
          for (int row = set == 0 ? edge : 0; row < end; row += 16) {
            const Fragment left =
                bands.transposed_left_operand(row, kTile * set + 16 * fresh_warp_index());
            tiles_.add_product(dtable[set], left, tiles_.r, row);
            add_totals(totals, set, left);
          }
        }
      }
    }

    finish_copies();
    add_bias_part(dtable[0], totals, 0, tiles_.bias(tiles_.kPositionBias));
    add_bias_part(dtable[1], totals, 1, tiles_.bias(tiles_.kPositionBias));
    float* const sums =
        k_.table_sums + (int64_t{task} * a_.heads + tiles_.head) * 2 * kTile * W::kPosition +
        (16 * fresh_warp_index() + Sums16x8::row(0)) * W::kPosition + Sums16x8::column();
#pragma unroll
    for (int i = 0; i < W::kPosition / 2; ++i) {
      const int set = i % 2, r = i / 2 % 2, n = i / 4;
      Elements<float, 2>{{dtable[set][n].of[r][0], dtable[set][n].of[r][1]}}.store(
          sums + (kTile * set + 8 * r) * W::kPosition + 8 * n);
    }
  }

 private:
  // The parts of a tile's row of FlashGradients::bias_sums.
  enum BiasSum { kOfContentBias, kOfPositionBias, kOfQueries, kOfKeys, kOfValues };

  __device__ bool sees(const Utterance& u, int sweep, int first_query, int first_key) const {
    const IndexRange keys = keys_in_view(a_, u, sweep, first_query);
    return keys.first < first_key + kTile && first_key < keys.end;
  }

  __device__ static bool has_scores(const Utterance& u, int first_query, int first_key, int half) {
    return warp_has_rows(first_query, u.queries) && first_key + kHalf * half < u.keys;
  }

  // A range that holds all the queries that see a tile of keys.
  __device__ IndexRange queries_near(const Utterance& u, int sweep, int first_key) const {
    const AttentionMask& mask = a_.mask;
    if (sweep == kGlobal)
      return {0,
              first_key < mask.global_frames ? u.queries : smaller(mask.global_frames, u.queries)};
    const int64_t end = int64_t{first_key} + kTile + mask.left + (mask.chunked ? mask.right : 0);
    return {mask.right < 0 ? 0 : larger(first_key - mask.right, 0),
            mask.left < 0 ? u.queries : static_cast<int>(smaller<int64_t>(end, u.queries))};
  }

  __device__ HalfGradient differentiate(const Queries& queries, int sweep, int first_key, int half,
                                        BandOverlap& overlap, int swap = 0) const {
    HalfGradient g;
    tiles_.compute_scores(sweep, half, swap, g.weights, overlap);
    tiles_.add_scores(g.dscores, tiles_.dy, tiles_.v, half);
    const int own_key = first_key + kHalf * half + Sums16x8::column();
    const auto finish = [&](bool drops) {
#pragma unroll
      for (int i = 0; i < kHalf / 2; ++i) {
        const int r = i / 2 % 2, key = own_key + i / 4 * 8 + i % 2;
        float& weight = g.weights[i / 4].of[r][i % 2];
        float& dscore = g.dscores[i / 4].of[r][i % 2];
        const float exponent = fmaf(weight, a_.scale * kLog2E, -queries.normalizers[r]);
        const float softmax = exp2_of(queries.of[r].sees(key) ? exponent : -HUGE_VALF);
        const float kept = !drops ? 1 : queries.of[r].keeps(a_, key) ? a_.dropout_scale : 0;
        weight = softmax * kept;
        dscore = softmax * a_.scale * fmaf(dscore, kept, -queries.expected[r]);
      }
    };
    a_.dropout.rate > 0 ? finish(true) : finish(false);
    return g;
  }

  // sums[set] += left[set] times 16 rows of the tile, from `column` on.
  template <int sets, int count, int width>
  __device__ static void add_products(Sums16x8 (&sums)[sets][count], const Fragment (&left)[sets],
                                      SharedTile<width> tile, int row, unsigned column) {
#pragma unroll
    for (int n = 0; n < count; n += 2) {
      const Fragment right = tile.right_operand(row, column + 8 * n);
      for (int set = 0; set < sets; ++set) multiply_add<T>(sums[set] + n, left[set], right);
    }
  }

  // The keys and the table were multiplied with the queries plus a bias. Their gradients get the
  // queries' part tile by tile. The bias's part comes at the end, from the totals of the rows of
  // all the `dscores`, which are kept in the even columns of `totals` for set 0 and the odd for 1.
  __device__ static void add_totals(Sums16x8& totals, int set, const Fragment& dscores) {
    const uint32_t ones = lane_index() / 4 % 2 == set ? pack_pair<T>({1, 1}) : 0;
    if constexpr (!W::kNarrow) multiply_add<T>(totals, dscores, ones, ones);
  }
  template <int count>
  __device__ static void add_bias_part(Sums16x8 (&sums)[count], const Sums16x8& totals, int set,
                                       const T* biases) {
    if constexpr (!W::kNarrow) {
      __syncthreads();
      const T* const bias = biases + Sums16x8::column();
#pragma unroll
      for (int n = 0; n < count; ++n) {
        const auto pair = Elements<T, 2>::load(bias + 8 * n);
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[n].of[i / 2][i % 2] += totals.of[i / 2][set] * pair[i % 2];
      }
    }
  }

  __device__ void sum_for_biases(int tile, const Sums16x8 (&dq)[W::kKey / 8],
                                 const Sums16x8 (&dr)[W::kPosition / 8]) const {
    if constexpr (!W::kNarrow) {
      finish_copies();
      tiles_.stage(tiles_.k, dq);
      tiles_.stage(tiles_.v, dr);
      __syncthreads();
      sum_columns(tiles_.k, tile, kOfContentBias);
      sum_columns(tiles_.v, tile, kOfPositionBias);
    }
  }

  // Sums a staged tile's columns, as a product with a matrix of ones.
  template <int width>
  __device__ void sum_columns(SharedTile<width> staged, int tile, BiasSum part) const {
    if constexpr (!W::kNarrow) {
      const uint32_t one = pack_pair<T>({1, 1});
      float* const to =
          bias_sums_ +
          ((int64_t{tile} * FlashWorkspace::kBiasSums + part) * a_.heads + tiles_.head) * width;
      for (int column = 16 * fresh_warp_index(); column < width; column += 16 * kWarps) {
        Sums16x8 sums[2];
#pragma unroll
        for (int row = 0; row < kTile; row += 16)
          multiply_add<T>(sums, {{one, one, one, one}}, staged.right_operand(row, column));
        if (Sums16x8::row(0) > 0) continue;
        for (int n = 0; n < 2; ++n)
          Elements<float, 2>{{sums[n].of[0][0], sums[n].of[0][1]}}.store(to + column + 8 * n +
                                                                         Sums16x8::column());
      }
    }
  }

  const FlashAttentionBackward& k_;
  const FlashAttention& a_;
  const Tiles<T, W> tiles_;
  float* const bias_sums_;
};

HEADROOM_PORTABLE int diagonal_tasks(const FlashAttentionBackward& k) {
  return k.dtable.first ? k.sizes.chunks * k.sizes.diagonals : 0;
}

// The diagonals are the longest tasks, so they start first. Rows and columns then alternate, so
// that those of one utterance find its tensors in the cache.
template <class T, class W>
__global__ __launch_bounds__(kThreads, 2) void flash_backward(FlashGradients launch) {
  extern __shared__ __align__(128) std::byte shared[];
  const FlashAttention& a = launch.k.a;
  const Backward<T, W> backward(launch, shared);
  const int task = blockIdx.x / a.heads, line = task - diagonal_tasks(launch.k);
  if (line < 0) {
    backward.along_diagonal(task);
  } else if (line % 2 == 0) {
    if (line / 2 < a.query_tiles.rows) backward.along_row(line / 2);
  } else if (line / 2 < a.key_tiles.rows) {
    backward.down_column(line / 2);
  }
}

}  // namespace

template <>
void launch_on<Target::kCuda>(const Queue& queue, DType type, const FlashGradients& k) {
  const FlashAttention& a = k.k.a;
  const int tasks = diagonal_tasks(k.k) + 2 * larger(a.query_tiles.rows, a.key_tiles.rows);
  with_layout(type, a.shape, [&](auto element, auto widths) {
    using W = decltype(widths);
    start_kernel(queue, flash_backward<decltype(element), W>,
                 {dim3(tasks * a.heads), kThreads, W::kEnd}, k);
  });
}

}  // namespace headroom::kernels
