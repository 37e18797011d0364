#pragma once

#include <algorithm>

#include "kernels/attention/mask.h"
#include "kernels/nn/grouped_rows.h"

// Attention that keeps its scores in registers (Dao et al., 2022), over packed utterances. The two
// kernels exist only as overrides. Their twin is the op's sequence of matrix products and the
// kernels of attention.h.
namespace headroom::kernels {

// The widths of a head that the kernels are compiled for.
enum class FlashShape {
  kNone,
  k64,
  k128,
  kNarrow,  // Keys of up to 32, and values of up to 16. Positions have their own queries, of up
            // to 16.
};

// `position_width` is that of the positions' own queries, or 0 if they have none.
constexpr FlashShape flash_shape(int key_width, int value_width, int position_width) {
  if (position_width > 0) {
    const bool fits = key_width <= 32 && value_width <= 16 && position_width <= 16;
    return fits && (key_width | value_width | position_width) % 4 == 0 ? FlashShape::kNarrow
                                                                       : FlashShape::kNone;
  }
  if (key_width != value_width) return FlashShape::kNone;
  return key_width == 64    ? FlashShape::k64
         : key_width == 128 ? FlashShape::k128
                            : FlashShape::kNone;
}

// Each Columns has the heads side by side, and its `count` is the width of one.
struct FlashAttention {
  FlashShape shape;
  Ragged query_frames, key_frames, query_tiles, key_tiles;
  int heads;
  Columns q, k, v;
  Columns r;      // Only for FlashShape::kNarrow. The others use q.
  Columns table;  // Optional. Row table_rows / 2 + i - j is for query i and key j.
  int table_rows;
  Pointer content_bias, position_bias;  // Optional, and not for FlashShape::kNarrow.
  AttentionMask mask;
  float scale;
  Dropout dropout;
  // Those of its masks. As arguments, they take no registers.
  uint32_t dropout_threshold;
  float dropout_scale;
  Columns y;
  // [queries, heads * y.count]: eight more bits of each y. The scores' gradient is a small
  // difference from the dot product of y and dy, in which y's rounding would be the largest error
  // by far.
  int8_t* low_bits;
  float* normalizers;  // [queries, heads]: log2 of the softmax's denominator.
  int64_t scores;      // The number that each head computes, for Traffic.

  int64_t query_elements(int width) const { return area(query_frames.rows, heads) * width; }
  int64_t key_elements() const { return area(key_frames.rows, heads) * (k.count + v.count); }
  int64_t input_elements() const {
    return query_elements(q.count + r.count) + key_elements() +
           area(table_rows, heads) * table.count;
  }
  // Those of the scores and of one product with the values.
  int64_t forward_flops() const { return 2 * scores * heads * (k.count + table.count + v.count); }
};

struct FlashAttentionForward {
  static constexpr bool kHasOverrides = true;

  FlashAttention a;

  Traffic traffic() const {
    return {a.input_elements() + a.query_elements(a.v.count) * 3 / 2, a.query_elements(1),
            a.forward_flops()};
  }
};

// The memory that the backward pass needs, in floats.
struct FlashWorkspace {
  FlashWorkspace(int64_t queries, int64_t tiles, int longest, int utterances, int heads,
                 int key_width, int table_width)
      : diagonals(table_width > 0 ? 2 * ceil_div(longest, kTileFrames) - 1 : 0),
        chunks(diagonals > 0 ? std::min(ceil_div(kWantedBlocks, diagonals * heads), utterances)
                             : 0),
        expected(queries * heads),
        table_sums(area(chunks, diagonals) * heads * 2 * kTileFrames * round_up(table_width, 16)),
        bias_sums(tiles * kBiasSums * heads * key_width) {}

  // The table's gradient is summed along each diagonal of tiles, and over a chunk of the
  // utterances. More chunks make more blocks to fill a card, and more partial sums to add up.
  static constexpr int kWantedBlocks = 160;
  // Each tile sums its rows for the two biases, and for the bias of the queries, keys and values.
  static constexpr int kBiasSums = 5;

  int diagonals, chunks;
  int64_t expected, table_sums, bias_sums;
};

struct FlashAttentionBackward {
  static constexpr bool kHasOverrides = true;

  FlashAttention a;
  Columns dy;
  Columns dq, dk, dv, dr, dtable;  // Each is optional.
  // wide, added to; each is optional. `dinput_sums` gets the column sums of dq, dk and dv in turn.
  Pointer dcontent_bias, dposition_bias, dinput_sums;
  FlashWorkspace sizes;
  float *expected, *table_sums, *bias_sums;
};

}  // namespace headroom::kernels
