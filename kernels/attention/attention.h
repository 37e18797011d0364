#pragma once

#include "kernels/attention/mask.h"
#include "kernels/types.h"

// The steps between the matrix products of attention, with or without relative positions.
namespace headroom::kernels {

// Some utterances, padded to one length, a block of their queries, and the keys that those can see.
// Its matrices are [heads, utterances, rows, columns].
struct AttentionTile {
  Ragged query_frames, key_frames;
  const int32_t* utterances;
  int utterance_count;
  int heads, head_width;
  int length;  // The padded number of keys.
  int first_query, queries;
  int first_key, keys;
  AttentionMask mask;  // The rows of its global frames are left zero.

  // For a part, such as the values, whose heads are of another width.
  AttentionTile with_head_width(int width) const {
    AttentionTile other = *this;
    other.head_width = width;
    return other;
  }

  // Query i and key j are i - j apart. Offsets ascend from that of the first query and last key.
  HEADROOM_PORTABLE int offsets() const { return keys + queries - 1; }
  // Tensor cores want rows to start at multiples of 16 bytes.
  HEADROOM_PORTABLE int key_stride() const { return round_up(keys, 8); }
  HEADROOM_PORTABLE int offset_stride() const { return round_up(offsets(), 8); }
  HEADROOM_PORTABLE int global_stride() const { return round_up(mask.global_frames, 8); }

  int64_t scores(int stride) const { return area(heads, utterance_count) * area(queries, stride); }
};

// A run of frames of each of a tile's utterances, in a packed tensor and in the tile's layout.
struct HeadRows {
  AttentionTile tile;
  Ragged frames;  // The tile's query frames or its key frames.
  int first_frame, frame_count;
  Pointer packed;  // [frames, packed_stride], the heads side by side
  int packed_stride;

  int64_t size() const {
    return area(tile.utterance_count, frame_count) * area(tile.heads, tile.head_width);
  }
};

// tiled = packed + bias, and zeros for padding.
struct GatherHeads {
  HeadRows rows;
  Pointer tiled;
  Pointer bias;  // [heads, head_width], optional

  Traffic traffic() const { return {2 * rows.size()}; }
};

// packed = tiled + addend.
struct ScatterHeads {
  HeadRows rows;
  Pointer tiled;   // wide
  Pointer addend;  // wide, optional

  Traffic traffic() const { return {rows.size(), rows.size() * (1 + one_if(addend))}; }
};

// weights = dropout(softmax(scale * (content + shifted position))). Padding gets zeros.
struct AttentionWeights {
  AttentionTile tile;
  double scale;
  Dropout dropout;
  Pointer content;   // wide [.., key_stride]; it is left holding the softmax
  Pointer position;  // wide [.., offset_stride], optional
  Pointer weights;   // [.., key_stride]
  // The same as `content` and `weights` for the columns of any global frames: [.., global_stride].
  Pointer global_scores, global_weights;

  Traffic traffic() const {
    const int64_t size = tile.scores(tile.key_stride());
    return {size, size * (2 + one_if(position))};
  }
};

// The gradient of weight * max(|content + shifted position| - limit, 0).
struct PenalizeLargeScores {
  AttentionTile tile;
  Dropout dropout;
  float limit, weight;
  Pointer content, position;  // As AttentionWeights takes them.
  Pointer dcontent;

  Traffic traffic() const {
    const int64_t size = tile.scores(tile.key_stride());
    return {size, 2 * size};
  }
};

// The gradients of both kinds of score, from that of the weights.
struct AttentionScoreGradient {
  AttentionTile tile;
  double scale;
  bool penalized;  // dcontent has a gradient already.
  Dropout dropout;
  Pointer softmax, dweights;  // wide [.., key_stride]
  Pointer dcontent;           // [.., key_stride]
  Pointer dposition;          // [.., offset_stride], optional
  // The same for the columns of any global frames: [.., global_stride].
  Pointer global_softmax, dglobal_weights, dglobal_scores;

  Traffic traffic() const {
    const int64_t size = tile.scores(tile.key_stride());
    return {size + tile.scores(tile.offset_stride()) * one_if(dposition), 3 * size};
  }
};

// Row n encodes the offset n - rows / 2, as interleaved sines and cosines.
struct RelativePositions {
  Pointer table;
  int rows, width;

  Traffic traffic() const { return {area(rows, width)}; }
};

}  // namespace headroom::kernels
