#pragma once

#include <utility>
#include <vector>

#include "device/cuda/status.h"

namespace headroom::cuda {

// Times a stream's work with events, which the GPU stamps as it reaches them.
class Timeline {
 public:
  explicit Timeline(cudaStream_t stream) : stream_(stream) {}

  void mark() {
    marks_.push_back(create<Event>(kTiming, cudaEventCreateWithFlags, unsigned{cudaEventDefault}));
    check(cudaEventRecord(marks_.back().get(), stream_), kTiming);
  }

  // Waits for the last mark, and returns the seconds from each to the next. It forgets the marks.
  std::vector<double> take_laps() {
    const std::vector<Event> marks = std::exchange(marks_, {});
    check(cudaEventSynchronize(marks.back().get()), "in a kernel");
    std::vector<double> laps;
    for (size_t i = 1; i < marks.size(); ++i) {
      float milliseconds = 0;
      check(cudaEventElapsedTime(&milliseconds, marks[i - 1].get(), marks[i].get()), kTiming);
      laps.push_back(milliseconds / 1e3);
    }
    return laps;
  }

 private:
  static constexpr std::string_view kTiming = "to time a kernel";

  cudaStream_t stream_;
  std::vector<Event> marks_;
};

}  // namespace headroom::cuda
