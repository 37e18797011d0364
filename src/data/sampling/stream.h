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
  // Of the `size` utterances from `first`. It stands nowhere until it is rewound.
  Stream(int64_t first, int64_t size, const std::function<int64_t(int64_t index)>& ticks_of,
         RandomKey key);

  int64_t epoch_ticks() const { return epoch_ticks_; }
  int64_t longest_ticks() const { return longest_ticks_; }

  // The utterance at the cursor, and the utterances and the time before it.
  int64_t index() const;
  int64_t position() const { return position_; }
  int64_t ticks() const { return ticks_; }

  // Past the utterance at the cursor, which lasts so long.
  void advance(int64_t ticks);
  // To an utterance that starts at this time, or at most one window of blocks earlier.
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
  int64_t window_block_ = 0, window_start_ = 0;  // Its first place in block_order_, and position.
  std::vector<int64_t> block_order_;
  std::vector<uint16_t> window_order_;  // Places in the window's blocks, laid end to end.
};

}  // namespace headroom::data
