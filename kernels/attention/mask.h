#pragma once

#include "base/portable.h"

namespace headroom::kernels {

// The keys that a query may see.
struct AttentionMask {
  int left = -1, right = -1;  // Frames before and after it; -1 for all.
  // Frames form chunks of right + 1, and see their own and the whole chunks within `left`.
  bool chunked = false;
  // So many leading frames are also a further key of every query, and as queries see every frame.
  // Those scores have neither positions nor biases.
  int global_frames = 0;

  bool sees_all() const { return left < 0 && right < 0 && global_frames == 0; }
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
  // At most so many are seen by a block of queries.
  int most_keys(int queries, int length) const {
    const int keys = queries + left + (chunked ? 2 : 1) * right;
    return left >= 0 && right >= 0 && keys < length ? keys : length;
  }
};

}  // namespace headroom::kernels
