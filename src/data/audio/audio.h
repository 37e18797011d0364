#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "io/byte_range.h"
#include "io/files.h"

namespace headroom::data {

inline constexpr int kMinSampleRate = 1'000;
inline constexpr int kMaxSampleRate = 384'000;
inline constexpr int kMaxAudioSeconds = 3 * 3600;    // Of one span. Its samples fit in 32 bits.
inline constexpr double kEndToleranceSeconds = 0.1;  // Manifests round their durations.
inline constexpr const char* kMissingAudio = "missing audio";  // A BadInput's reason.

// A part of an audio file. Times are in seconds, and are rounded to the nearest sample.
struct AudioSpan {
  fs::path path;
  double offset = 0;
  double duration = 0;         // 0, or ending within `tolerance` of the file's end: to the end.
  std::optional<int> channel;  // From 0. Without one, the channels are averaged.
  bool exact = false;          // The duration holds even close to the end.
  double tolerance = kEndToleranceSeconds;
  bool must_fit = false;  // A span that ends far beyond its file is in another unit, and is bad.
  // The times may be those of a longer recording. They are if the file lasts just the duration.
  bool may_be_cut_out = false;

  // In place of the offset and, unless `count` is 0, of the duration.
  struct Samples {
    int64_t first = 0, count = 0;
    bool may_be_seconds = false;  // They are, if they then fit in the file.
  };
  std::optional<Samples> samples;
};

struct Audio {
  std::vector<float> samples;  // Mono, in [-1, 1]; not empty.
  int sample_rate = 0;
  bool averaged = false;         // The file has several channels.
  bool cropped = false;          // The file goes on after the span.
  bool ended_early = false;      // The span goes on after the file.
  const char* repair = nullptr;  // For a warning; it completes "3 of the utterances ...".
};

// Keeps the last few files open, so that their consecutive spans are decoded in one pass.
class AudioReader {
 public:
  AudioReader();
  ~AudioReader();

  // At the file's own rate. Refuses with a BadInput.
  Audio read(const AudioSpan& span);
  // For audio that is no file of its own, such as a member of a tar. The span's path is any text
  // that tells it from others.
  Audio read(const AudioSpan& span, const std::function<io::ByteRange()>& open);

  // Of a whole file.
  static int channels_of(const fs::path& path);

 private:
  class File;
  std::vector<std::unique_ptr<File>> files_;  // The newest last.
};

// To the nearest sample.
int64_t samples_in(double seconds, int sample_rate);

// Rejects samples that are NaN or huge, and none at all. `name` is for the message.
void check_samples(const std::vector<float>& samples, std::string_view name);
[[noreturn]] void reject_as_too_long(std::string_view name);

inline int64_t resampled_length(int64_t samples, int from_rate, int to_rate) {
  return (samples * to_rate + from_rate / 2) / from_rate;
}

// Gives exactly resampled_length() samples.
std::vector<float> resample(std::vector<float> samples, int from_rate, int to_rate);

}  // namespace headroom::data
