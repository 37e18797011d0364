#pragma once

#include <functional>
#include <vector>

#include "data/audio/audio.h"

namespace headroom::infer {

// A stretch of a recording, mono.
struct Window {
  std::vector<float> samples;
  double start, end;  // In seconds from the recording's start.
  bool is_last;
};

// Reads a recording of any length once, in windows that overlap by a quarter and by 8 s at most. A
// recording that is no longer than a window is one window.
class WindowReader {
 public:
  WindowReader(data::AudioSpan span, double window_seconds, int sample_rate);
  // For audio that has been read already.
  static WindowReader over(data::Audio whole, double window_seconds, int sample_rate);

  // Call this until it returns the last window. It throws a BadInput if the file cannot be read.
  Window next();

 private:
  // Returns whether the recording goes on.
  bool read_on(double seconds);

  std::function<data::Audio(data::AudioReader::Part)> read_;
  double window_seconds_;
  int sample_rate_;
  // These count and hold samples at the file's own sample rate.
  int file_rate_ = 1;
  int64_t samples_read_ = 0;
  std::vector<float> held_;
};

}  // namespace headroom::infer
