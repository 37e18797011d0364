#pragma once

#include "kernels/types.h"

// What a Transformer decoder needs, beyond its products and norms, to take one token at a time.
// Each hypothesis has a slot, and an utterance has `beam` of them.
namespace headroom::kernels {

// Hypotheses share their past, and no cache is ever reordered. A cache has a row for each position
// and slot, and a hypothesis's lineage says which slot wrote each of its positions.
struct DecoderSlots {
  int count, beam;
  int positions;     // The most tokens of a hypothesis, with its prompt.
  int position;      // Of the token that this step reads.
  double* scores;    // [count]: log-probabilities; minus infinity in an empty slot
  int32_t* tokens;   // [positions, count]
  int32_t* lineage;  // [count, positions]

  HEADROOM_PORTABLE int64_t row_of(int slot, int at) const {
    return int64_t{at} * count + lineage[int64_t{slot} * positions + at];
  }
};

// x = the embedding of each slot's token, plus that of the position.
struct EmbedSlots {
  DecoderSlots slots;
  int width;
  Pointer embeddings, positions, x;
};

// Attention with one query for each slot and head. An empty slot gets zeros.
struct AttendOnce {
  DecoderSlots slots;
  int heads, head_width;
  // The rows of the keys and values are those of `frames` or, without frames, of the lineage.
  Ragged frames;
  Pointer q, keys, values, y;
  Pointer weights;  // wide [slots, heads, stride]; it is left holding the softmax
  int stride;
};

// Sums the weights that some heads gave to each frame, which shows when a token was said.
struct SumAttention {
  DecoderSlots slots;
  Ragged frames;
  int heads;
  uint64_t chosen_heads;  // A bit for each.
  Pointer weights;        // As AttendOnce left them.
  Pointer sums;           // wide [positions, slots, stride]
  int stride;
  bool accumulate;
};

}  // namespace headroom::kernels
