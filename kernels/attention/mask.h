#pragma once

#include "base/portable.h"

namespace headroom::kernels {

// Says which keys a query may see. The default is no mask; {-1, 0} is the causal one.
struct AttentionMask {
  int left = -1, right = -1;  // So many frames before and after the query; -1 for all.
  // Frames form chunks of right + 1. A query sees its own chunk, and the whole chunks within
  // `left`.
  bool chunked = false;
  // Every query sees so many leading frames as extra keys, and as queries they see every frame.
  // Those scores have neither positions nor biases.
  int global_frames = 0;

  bool sees_all() const { return left < 0 && right < 0 && global_frames == 0; }
  int chunk() const { return chunked ? right + 1 : 0; }
  HEADROOM_PORTABLE int first_key(int query) const {
    if (left < 0) return 0;
    const int first =
        chunked ? (query / (right + 1) - left / (right + 1)) * (right + 1) : query - left;
    return first > 0 ? first : 0;
  }
  HEADROOM_PORTABLE int end_key(int query, int length) const {
    if (right < 0) return length;
    const int end = (chunked ? query - query % (right + 1) : query) + right + 1;
    return end < length ? end : length;
  }
  // The most keys that a block of so many queries sees.
  int most_keys(int queries, int length) const {
    const int keys = queries + left + (chunked ? 2 : 1) * right;
    return left >= 0 && right >= 0 && keys < length ? keys : length;
  }
};

}  // namespace headroom::kernels
