#include "infer/windows.h"

#include <algorithm>
#include <cmath>

#include "base/bad_input.h"

namespace headroom::infer {
namespace {

constexpr double kLongestOverlapSeconds = 8;

}  // namespace

WindowReader::WindowReader(data::AudioSpan span, double window_seconds, int sample_rate)
    : read_([span = std::move(span), reader = std::make_shared<data::AudioReader>()](
                data::AudioReader::Part part) { return reader->read_part(span, part); }),
      window_seconds_(window_seconds),
      sample_rate_(sample_rate) {}

WindowReader WindowReader::over(data::Audio whole, double window_seconds, int sample_rate) {
  WindowReader reader({}, window_seconds, sample_rate);
  reader.read_ = [whole = std::move(whole)](data::AudioReader::Part part) {
    const int64_t first = data::samples_in(part.skipped, whole.sample_rate);
    const int64_t end = std::min(first + data::samples_in(part.seconds, whole.sample_rate),
                                 std::ssize(whole.samples));
    return data::Audio{.samples = {whole.samples.begin() + first, whole.samples.begin() + end},
                       .sample_rate = whole.sample_rate,
                       .goes_on = end < std::ssize(whole.samples)};
  };
  return reader;
}

// The overlap is held rather than read again: seeking back is slow or inexact in some formats.
Window WindowReader::next() {
  const auto seconds = [&](int64_t samples) { return static_cast<double>(samples) / file_rate_; };
  const bool goes_on = read_on(window_seconds_ - seconds(std::ssize(held_)));
  Window window{data::resample(held_, file_rate_, sample_rate_),
                seconds(samples_read_ - std::ssize(held_)), seconds(samples_read_), !goes_on};
  if (goes_on) {
    const double overlap = std::min(window_seconds_ / 4, kLongestOverlapSeconds);
    held_.erase(held_.begin(), held_.end() - std::llround(overlap * file_rate_));
  }
  return window;
}

bool WindowReader::read_on(double seconds) {
  try {
    const data::Audio audio = read_({static_cast<double>(samples_read_) / file_rate_, seconds});
    file_rate_ = audio.sample_rate;
    samples_read_ += std::ssize(audio.samples);
    held_.insert(held_.end(), audio.samples.begin(), audio.samples.end());
    return audio.goes_on && std::ssize(audio.samples) >= std::llround(seconds * file_rate_);
  } catch (const BadInput& error) {
    // A file that does not state its length may have ended just where the last window did.
    if (samples_read_ > 0 && std::string_view(error.reason()) == "empty audio") return false;
    throw;
  }
}

}  // namespace headroom::infer
