#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/random.h"

namespace headroom::data {

// A cursor in the shuffled epochs of one corpus, laid end to end. Time is counted in integer ticks,
// so that sums do not depend on their order.
class Stream {
 public:
  // Covers the `size` utterances from index `first`. Call rewind() before using the cursor.
  Stream(int64_t first, int64_t size, const std::function<int64_t(int64_t index)>& ticks_of,
         RandomKey key);

  int64_t epoch_ticks() const { return epoch_ticks_; }
  int64_t longest_ticks() const { return longest_ticks_; }

  // The corpus index of the utterance at the cursor, and the number of utterances and of ticks
  // before the cursor.
  int64_t index() const;
  int64_t position() const { return position_; }
  int64_t ticks() const { return ticks_; }

  // Moves past the utterance at the cursor, whose length is `ticks`.
  void advance(int64_t ticks);
  // Moves to the start of the shuffle window that contains the time `ticks`.
  void rewind(int64_t ticks);

 private:
  int64_t size_of(int64_t block) const;
  int64_t first_block(int64_t window) const;
  void enter_epoch(int64_t epoch);
  void enter_window(int64_t window);

  int64_t first_, size_, windows_;
  RandomKey key_;
  std::vector<int64_t> block_ticks_;
  int64_t epoch_ticks_ = 0, longest_ticks_ = 0;

  int64_t position_ = 0, ticks_ = 0;
  int64_t epoch_ = 0, window_ = 0;
  // The current window's first index in `block_order_`, and the position of its first utterance.
  int64_t window_block_ = 0, window_start_ = 0;
  std::vector<int64_t> block_order_;
  // A shuffled list of indices into the window's blocks, laid end to end.
  std::vector<uint16_t> window_order_;
};

}  // namespace headroom::data
