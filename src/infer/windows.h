#pragma once

#include <optional>
#include <vector>

#include "data/audio/audio.h"

namespace headroom::infer {

// A stretch of a recording, mono.
struct Window {
  std::vector<float> samples;
  double start, end;  // In seconds.
  bool is_last;
};

// Reads a file of any length once, in windows that overlap by a quarter and by 8 s at most. A file
// that is no longer than a window is one window.
class WindowReader {
 public:
  WindowReader(fs::path path, double window_seconds, int sample_rate,
               std::optional<int> channel = std::nullopt);

  // Call this until it returns the last window. It throws a BadInput if the file cannot be read.
  Window next();

 private:
  // Returns whether the file goes on.
  bool read_on(double seconds);

  fs::path path_;
  double window_seconds_;
  int sample_rate_;
  std::optional<int> channel_;
  data::AudioReader reader_;
  // These count and hold samples at the file's own sample rate.
  int file_rate_ = 1;
  int64_t samples_read_ = 0;
  std::vector<float> held_;
};

}  // namespace headroom::infer
