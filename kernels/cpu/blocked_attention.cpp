#include "kernels/cpu/blocked_attention.h"

#include <cstring>

#include <bit>
#include <cmath>
#include <numbers>
#include "kernels/launch/target.h"

// A block of scores has a row for each key and a column for each query. So the softmax works on
// whole vectors, and only the queries' side has to be transposed.
namespace headroom::kernels {
namespace {

constexpr int kBlockQueries = kTileFrames, kBlockKeys = 96;

// Element (row, k) is at first[row * row_step + k * step].
struct Left {
  const float* first;
  int64_t row_step, step;
};

template <class T>
struct Lines {
  T* first;
  int64_t stride;

  T* operator[](int64_t row) const { return first + row * stride; }
};

// Six rows of two vectors take twelve of AVX2's sixteen registers.
using Floats = float __attribute__((vector_size(32), aligned(4), may_alias));
constexpr int kVectorFloats = 8, kPatchVectors = 2, kPatchRows = 6;

template <int rows, bool adds>
void multiply_patch(Left a, Lines<const float> b, Lines<float> c, int depth) {
  Floats sums[rows][kPatchVectors] = {};
#pragma GCC unroll 4
  for (int k = 0; k < depth; ++k) {
    const auto* right = reinterpret_cast<const Floats*>(b[k]);
    HEADROOM_UNROLL
    for (int row = 0; row < rows; ++row) {
      const float left = a.first[row * a.row_step + k * a.step];
      for (int v = 0; v < kPatchVectors; ++v) sums[row][v] += left * right[v];
    }
  }
  HEADROOM_UNROLL
  for (int row = 0; row < rows; ++row) {
    auto* result = reinterpret_cast<Floats*>(c[row]);
    for (int v = 0; v < kPatchVectors; ++v)
      result[v] = adds ? result[v] + sums[row][v] : sums[row][v];
  }
}

// c = a b, or c += a b. `columns` is a multiple of 16.
template <bool adds, int patch_rows = kPatchRows>
void multiply_block(Left a, Lines<const float> b, Lines<float> c, int rows, int columns,
                    int depth) {
  for (; rows >= patch_rows; rows -= patch_rows) {
    for (int column = 0; column < columns; column += kPatchVectors * kVectorFloats) {
      multiply_patch<patch_rows, adds>(a, {b.first + column, b.stride},
                                       {c.first + column, c.stride}, depth);
    }
    a.first += patch_rows * a.row_step;
    c.first += patch_rows * c.stride;
  }
  if constexpr (patch_rows > 1)
    multiply_block<adds, (patch_rows > 4 ? 4 : 1)>(a, b, c, rows, columns, depth);
}

// 2^x, to 3e-7, for an x that is not far above 0. It takes half as long as exp_of(), which also has
// to handle large values, and the scores are scaled for it beforehand.
float power_of_two(float x) {
  constexpr float kRounder =
      0x1.8p23F + 127;  // Adding it leaves the biased exponent in the low bits.
  const float bounded = larger(x, -127.0F), shifted = bounded + kRounder;
  const float r = bounded - (shifted - kRounder);
  const float series =
      1 + r * (0.693146978F + r * (0.240222421F + r * (0.0555073374F +
                                                       r * (0.00967151264F + r * 0.00132647272F))));
  return series * std::bit_cast<float>(std::bit_cast<uint32_t>(shifted) << 23);
}

template <int rows, int columns>
struct Block {
  alignas(64) float at[rows][columns];

  Left left() const { return {at[0], columns, 1}; }
  Left transposed() const { return {at[0], 1, columns}; }
  Lines<const float> right() const { return {at[0], columns}; }
  Lines<float> result() { return {at[0], columns}; }

  void take(Lines<float> from, int count, float scale = 1) {
    for (int row = 0; row < count; ++row)
      Team{}.for_each(columns, [&](int i) { at[row][i] = scale * from[row][i]; });
  }
  void take_transposed(Lines<float> from, int count, float scale = 1) {
    for (int column = 0; column < columns; ++column) {
      for (int row = 0; row < rows; ++row)
        at[row][column] = column < count ? scale * from[column][row] : 0;
    }
  }
};

// One head of one utterance.
struct HeadOf {
  const FlashAttention& a;
  int utterance, head;

  int queries() const { return a.query_frames.length(utterance); }
  int keys() const { return a.key_frames.length(utterance); }
  Lines<float> by_query(const Columns& m, int first) const {
    return {m.row<float>(a.query_frames.offsets[utterance] + first) + head * m.count, m.stride};
  }
  Lines<float> by_key(const Columns& m, int first) const {
    return {m.row<float>(a.key_frames.offsets[utterance] + first) + head * m.count, m.stride};
  }
  Lines<float> normalizers(int first) const {
    return by_query({{a.normalizers}, 1, a.heads}, first);
  }
};

template <int width>
void attend_block(const HeadOf& h, int first) {
  const Team team;
  const int count = smaller(kBlockQueries, h.queries() - first), columns = round_up(count, 16);
  Block<width, kBlockQueries> queries, result{};
  Block<kBlockKeys, kBlockQueries> scores;
  Block<kBlockKeys, width> key_side;
  float top[kBlockQueries], total[kBlockQueries] = {}, shrink[kBlockQueries];
  team.for_each(columns, [&](int i) { top[i] = kImpossible; });
  queries.take_transposed(h.by_query(h.a.q, first), count,
                          h.a.scale * std::numbers::log2e_v<float>);

  for (int key = 0; key < h.keys(); key += kBlockKeys) {
    const int keys = smaller(kBlockKeys, h.keys() - key);
    key_side.take(h.by_key(h.a.k, key), keys);
    multiply_block<false>(key_side.left(), queries.right(), scores.result(), keys, columns, width);
    team.for_each(columns, [&](int i) { shrink[i] = top[i]; });
    for (int row = 0; row < keys; ++row)
      team.for_each(columns, [&](int i) { top[i] = larger(top[i], scores.at[row][i]); });
    team.for_each(columns,
                  [&](int i) { total[i] *= shrink[i] = power_of_two(shrink[i] - top[i]); });
    for (int row = 0; row < keys; ++row) {
      float* score = scores.at[row];
      team.for_each(columns,
                    [&](int i) { total[i] += score[i] = power_of_two(score[i] - top[i]); });
    }
    for (auto& row : result.at) team.for_each(columns, [&](int i) { row[i] *= shrink[i]; });
    key_side.take(h.by_key(h.a.v, key), keys);
    multiply_block<true>(key_side.transposed(), scores.right(), result.result(), width, columns,
                         keys);
  }
  for (int i = 0; i < count; ++i) {
    const float share = h.keys() > 0 ? 1 / total[i] : 0;
    for (int d = 0; d < width; ++d) h.by_query(h.a.y, first)[i][d] = share * result.at[d][i];
    *h.normalizers(first)[i] = top[i] + std::log2(total[i]);
  }
}

template <int width>
void differentiate_block(const BlockedAttentionBackward& k, const HeadOf& h, int first) {
  const Team team;
  const int count = smaller(kBlockQueries, h.queries() - first), columns = round_up(count, 16);
  Block<kBlockQueries, width> queries, dy;
  Block<width, kBlockQueries> queries_t, dy_t, dqueries_t{};
  Block<kBlockKeys, kBlockQueries> weights, dscores;
  Block<kBlockKeys, width> key_side;
  queries.take(h.by_query(h.a.q, first), count, h.a.scale);
  dy.take(h.by_query(k.dy, first), count);
  queries_t.take_transposed(h.by_query(h.a.q, first), count,
                            h.a.scale * std::numbers::log2e_v<float>);
  dy_t.take_transposed(dy.result(), count);
  float normalizer[kBlockQueries] = {}, expected[kBlockQueries] = {};
  for (int i = 0; i < count; ++i) {
    const float* y = h.by_query(h.a.y, first)[i];
    normalizer[i] = *h.normalizers(first)[i];
    expected[i] = team.sum(width, [&](int d) { return y[d] * dy.at[i][d]; });
  }

  for (int key = 0; key < h.keys(); key += kBlockKeys) {
    const int keys = smaller(kBlockKeys, h.keys() - key);
    key_side.take(h.by_key(h.a.v, key), keys);
    multiply_block<false>(key_side.left(), dy_t.right(), dscores.result(), keys, columns, width);
    key_side.take(h.by_key(h.a.k, key), keys);
    multiply_block<false>(key_side.left(), queries_t.right(), weights.result(), keys, columns,
                          width);
    for (int row = 0; row < keys; ++row) {
      team.for_each(columns, [&](int i) {
        const float weight = weights.at[row][i] = power_of_two(weights.at[row][i] - normalizer[i]);
        dscores.at[row][i] = weight * (dscores.at[row][i] - expected[i]);
      });
    }
    if (k.dv.first)
      multiply_block<true>(weights.left(), dy.right(), h.by_key(k.dv, key), keys, width, count);
    if (k.dk.first)
      multiply_block<true>(dscores.left(), queries.right(), h.by_key(k.dk, key), keys, width,
                           count);
    if (k.dq.first) {
      multiply_block<true>(key_side.transposed(), dscores.right(), dqueries_t.result(), width,
                           columns, keys);
    }
  }
  for (int i = 0; i < count && k.dq.first; ++i) {
    for (int d = 0; d < width; ++d) h.by_query(k.dq, first)[i][d] = h.a.scale * dqueries_t.at[d][i];
  }
}

}  // namespace

template <>
void launch_on<Target::kCpu>(const Queue& queue, DType /*type*/,
                             const BlockedAttentionForward& kernel) {
  const FlashAttention& a = kernel.a;
  const Ragged& tiles = a.query_tiles;
  Launcher{queue}.long_rows(a.heads * tiles.rows, [&](const LongTeam& /*team*/, int task) {
    const int tile = task % tiles.rows, utterance = tiles.owners[tile];
    const HeadOf head{a, utterance, task / tiles.rows};
    const int first = (tile - tiles.offsets[utterance]) * kBlockQueries;
    a.shape == FlashShape::k64 ? attend_block<64>(head, first) : attend_block<128>(head, first);
  });
}

// One thread takes all of a head's queries, so that the keys' gradients are summed in a fixed
// order.
template <>
void launch_on<Target::kCpu>(const Queue& queue, DType /*type*/,
                             const BlockedAttentionBackward& kernel) {
  const FlashAttention& a = kernel.a;
  const int tasks = a.heads * a.query_frames.utterances;
  Launcher{queue}.long_rows(tasks, [&](const LongTeam& /*team*/, int task) {
    const HeadOf head{a, task / a.heads, task % a.heads};
    for (const Columns& gradient : {kernel.dk, kernel.dv}) {
      for (int key = 0; key < head.keys() && gradient.first; ++key)
        std::memset(head.by_key(gradient, key).first, 0, gradient.count * sizeof(float));
    }
    for (int first = 0; first < head.queries(); first += kBlockQueries) {
      a.shape == FlashShape::k64 ? differentiate_block<64>(kernel, head, first)
                                 : differentiate_block<128>(kernel, head, first);
    }
  });
}

}  // namespace headroom::kernels
