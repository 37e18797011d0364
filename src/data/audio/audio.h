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
// The longest span. At any sample rate, its number of samples fits in 32 bits.
inline constexpr int kMaxAudioSeconds = 3 * 3600;
inline constexpr double kEndToleranceSeconds = 0.1;            // Manifests round their durations.
inline constexpr const char* kMissingAudio = "missing audio";  // A BadInput's reason.

// A part of an audio file. Times are in seconds, and are rounded to the nearest sample.
struct AudioSpan {
  fs::path path;
  double offset = 0;
  // The span runs to the end of the file if this is 0, or if it ends within `tolerance` of that.
  double duration = 0;
  std::optional<int> channel;  // From 0. Without one, the channels are averaged.
  bool exact = false;  // Keep the stated duration even if it ends close to the end of the file.
  double tolerance = kEndToleranceSeconds;
  // Reject a span that ends far beyond its file, since its times must be in another unit.
  bool must_fit = false;
  // The file may be a clip, with times that refer to the recording that it was cut from. That is
  // assumed if the file is as long as the duration, and then the whole file is read.
  bool may_be_cut_out = false;

  // A span in samples. It replaces `offset` and, unless `count` is 0, `duration`.
  struct Samples {
    int64_t first = 0, count = 0;
    // Read the two numbers as seconds if the span then fits in the file.
    bool may_be_seconds = false;
  };
  std::optional<Samples> samples;
};

struct Audio {
  std::vector<float> samples;  // Mono, in [-1, 1]; not empty.
  int sample_rate = 0;
  bool averaged = false;     // The file has several channels.
  bool cropped = false;      // The file continues after the span's end.
  bool ended_early = false;  // The file ends before the span does.
  // What was repaired, if anything. It completes the warning "3 of the utterances ...".
  const char* repair = nullptr;
  double offset = 0;     // Where in its file the span begins.
  bool goes_on = false;  // Only a part of the span was read, and there is more.
};

// Keeps the last few files open, so that their consecutive spans are decoded in one pass.
class AudioReader {
 public:
  AudioReader();
  ~AudioReader();

  // Returns the span at the file's own sample rate. Throws a BadInput for bad audio.
  Audio read(const AudioSpan& span);
  // Reads audio that is not a file of its own, such as a member of a tar. The span's path serves
  // only as a cache key, and may be any text that identifies the audio.
  Audio read(const AudioSpan& span, const std::function<io::ByteRange()>& open);

  // Reads at most `seconds` of the span, from `skipped` seconds after its start.
  struct Part {
    double skipped, seconds;
  };
  Audio read_part(const AudioSpan& span, Part part);

  // The number of channels in the file.
  static int channels_of(const fs::path& path);

 private:
  class File;
  Audio read_from(const AudioSpan& span, const std::function<io::ByteRange()>& open,
                  std::optional<Part> part);
  std::vector<std::unique_ptr<File>> files_;  // The most recently used file is last.
};

// Converts seconds to samples, rounding to the nearest.
int64_t samples_in(double seconds, int sample_rate);

// Rejects audio that is empty, or has NaN or huge samples. `name` is for the message.
void check_samples(const std::vector<float>& samples, std::string_view name);
[[noreturn]] void reject_as_too_long(std::string_view name);

inline int64_t resampled_length(int64_t samples, int from_rate, int to_rate) {
  return (samples * to_rate + from_rate / 2) / from_rate;
}

// Gives exactly resampled_length() samples.
std::vector<float> resample(std::vector<float> samples, int from_rate, int to_rate);

}  // namespace headroom::data
