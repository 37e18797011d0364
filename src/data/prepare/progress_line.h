#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "base/log.h"
#include "base/progress_bar.h"
#include "base/stopwatch.h"
#include "base/units.h"

namespace headroom::data {

// Shows how far a pass over utterances is: in place on a terminal, and now and then in a log.
class ProgressLine {
 public:
  // `share_done` is the fraction of the work that was finished earlier, and `items` is the number
  // of items that remain.
  ProgressLine(std::string activity, int64_t items, double share_done = 0)
      : activity_(std::move(activity)), items_(items), share_done_(share_done) {}

  // Bad entries are listed only at the end, which may be hours away. A running count lets the user
  // stop sooner.
  void count_bad() { ++bad_; }

  // Items end in batches, and this may be a batch's first. So the line is for the count before it.
  void count(double audio_seconds) {
    const double now = stopwatch_.seconds();
    if (now >= next_showing_) {
      if (done_ > 0) show(last_count_);
      next_showing_ = now + (log::is_terminal() || done_ == 0 ? kTerminalSeconds : kLogSeconds);
    }
    ++done_;
    audio_seconds_ += audio_seconds;
    last_count_ = now;
  }

 private:
  void show(double elapsed) {
    const double share = static_cast<double>(done_) / static_cast<double>(std::max(items_, done_));
    const double of_all = share_done_ + (1 - share_done_) * share;
    bar_.show(of_all,
              fmt::format("{}: {:.0f}%, at {:.0f}x real time, {} to go{}", activity_, 100 * of_all,
                          audio_seconds_ / elapsed, format_duration(elapsed / share - elapsed),
                          bad_ > 0 ? fmt::format("; bad entries so far: {}", bad_) : ""));
  }

  static constexpr double kTerminalSeconds = 0.5, kLogSeconds = 30;

  std::string activity_;
  int64_t items_, done_ = 0, bad_ = 0;
  double share_done_, audio_seconds_ = 0, last_count_ = 0;
  ProgressBar bar_;
  Stopwatch stopwatch_;
  double next_showing_ = log::is_terminal() ? kTerminalSeconds : 3;
};

}  // namespace headroom::data
