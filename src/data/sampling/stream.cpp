#include "data/sampling/stream.h"

#include <algorithm>
#include <numeric>

namespace headroom::data {
namespace {

// An epoch shuffles blocks of adjacent utterances, and then the utterances within each window of
// blocks, so that disk reads stay close together. Changing either size changes every run's batches.
constexpr int64_t kBlockUtterances = 64;
constexpr int64_t kWindowBlocks = 256;
static_assert(kBlockUtterances * kWindowBlocks <= UINT16_MAX);

// A Fisher-Yates shuffle. std::shuffle is not used, because its result differs between standard
// libraries.
template <class Item>
void shuffle(std::vector<Item>& items, RandomKey key) {
  for (auto count = static_cast<uint32_t>(items.size()); count > 1; --count) {
    std::swap(items[count - 1], items[key.below(count, count)]);
  }
}

}  // namespace

Stream::Stream(int64_t first, int64_t size, const std::function<int64_t(int64_t)>& ticks_of,
               RandomKey key)
    : first_(first),
      size_(size),
      windows_(ceil_div(size, kBlockUtterances * kWindowBlocks)),
      key_(key),
      block_ticks_(ceil_div(size, kBlockUtterances)),
      block_order_(block_ticks_.size()) {
  for (int64_t item = 0; item < size; ++item) {
    const int64_t ticks = ticks_of(first + item);
    block_ticks_[item / kBlockUtterances] += ticks;
    epoch_ticks_ += ticks;
    longest_ticks_ = std::max(longest_ticks_, ticks);
  }
}

int64_t Stream::index() const {
  const int64_t place = window_order_[position_ - window_start_];
  const int64_t block = block_order_[window_block_ + place / kBlockUtterances];
  return first_ + block * kBlockUtterances + place % kBlockUtterances;
}

void Stream::advance(int64_t ticks) {
  ticks_ += ticks;
  if (++position_ - window_start_ < std::ssize(window_order_)) return;
  if (window_ + 1 == windows_) enter_epoch(epoch_ + 1);
  enter_window((window_ + 1) % windows_);
}

void Stream::rewind(int64_t ticks) {
  enter_epoch(ticks / epoch_ticks_);
  position_ = epoch_ * size_;
  ticks_ = epoch_ * epoch_ticks_;
  for (int64_t window = 0;; ++window) {
    int64_t utterances = 0, length = 0;
    for (int64_t place = first_block(window); place < first_block(window + 1); ++place) {
      utterances += size_of(block_order_[place]);
      length += block_ticks_[block_order_[place]];
    }
    if (ticks_ + length > ticks) return enter_window(window);
    position_ += utterances;
    ticks_ += length;
  }
}

int64_t Stream::size_of(int64_t block) const {
  return std::min(kBlockUtterances, size_ - block * kBlockUtterances);
}

// The blocks are spread evenly over the windows, because a small last window would be poorly mixed.
int64_t Stream::first_block(int64_t window) const {
  return window * std::ssize(block_ticks_) / windows_;
}

void Stream::enter_epoch(int64_t epoch) {
  epoch_ = epoch;
  std::iota(block_order_.begin(), block_order_.end(), 0);
  shuffle(block_order_, key_.derive(epoch).derive(0));
}

void Stream::enter_window(int64_t window) {
  window_ = window;
  window_block_ = first_block(window);
  window_start_ = position_;
  window_order_.clear();
  for (int64_t block = 0; block < first_block(window + 1) - window_block_; ++block) {
    for (int64_t item = 0, size = size_of(block_order_[window_block_ + block]); item < size; ++item)
      window_order_.push_back(static_cast<uint16_t>(block * kBlockUtterances + item));
  }
  shuffle(window_order_, key_.derive(epoch_).derive(1 + window));
}

}  // namespace headroom::data
