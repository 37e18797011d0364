#include "data/audio/audio.h"

#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "base/bad_input.h"
#include "data/audio/audio_decoder.h"
#include "data/audio/channels.h"
#include "data/audio/sample_scale.h"

namespace headroom::data {
namespace {

constexpr int64_t kBlockValues = 1 << 15;
constexpr size_t kFilesKeptOpen = 4;

void bring_to_full_scale(Audio& audio, float peak, const std::string& name) {
  if (peak <= 1) return;
  const bool whole = are_whole(audio.samples);
  if (!whole && peak <= kLoudestOrdinary) return;
  if ((!whole && peak < kQuietestOfIntegers) || peak > 2 * kFullScale) {
    reject("bad scale",
           "{} has a peak of {:g}, so it is neither within 1 nor on the scale of 16-bit integers. "
           "Export it again.",
           name, peak);
  }
  for (float& sample : audio.samples) sample /= kFullScale;
  audio.repair = "were floats on the scale of 16-bit integers, and were divided by 32768";
}

}  // namespace

class AudioReader::File {
 public:
  File(fs::path key, const io::ByteRange& bytes)
      : key_(std::move(key)), name_(bytes.name()), decoder_(open_decoder(bytes)) {
    if (rate() < kMinSampleRate || rate() > kMaxSampleRate) {
      reject("corrupt audio", "{} claims a rate of {} Hz. Convert it to one from {} to {} Hz.",
             name_, rate(), kMinSampleRate, kMaxSampleRate);
    }
  }

  const fs::path& key() const { return key_; }

  Audio read(const AudioSpan& stated, std::optional<Part> part) {
    const char* repair = decoder_->repair;
    AudioSpan span = in_seconds(stated, repair);
    const AudioSpan whole = span;
    const bool is_cut_short = part && narrow_to(*part, span);
    Audio audio = read_seconds(span);
    if (audio.averaged && channels_cancel(energy_of_mean_, energies_)) {
      span.channel = static_cast<int>(std::ranges::max_element(energies_) - energies_.begin());
      audio = read_seconds(span);
      repair = kChannelsCancel;
    }
    audio.offset = whole.offset;
    audio.goes_on = is_cut_short && audio.cropped;
    const double reached = (part ? part->skipped : 0) + seconds_in(std::ssize(audio.samples));
    const double lacking = audio.goes_on ? 0 : whole.duration - reached;
    if (is_cut_short) audio.ended_early = lacking > whole.tolerance;
    if (whole.must_fit && lacking > std::max(1.0, whole.duration / 10)) {
      reject(
          "span past the end",
          "the span ends at {:g} s, but {} lasts {:.3f} s. Give the times in seconds, or add _ms "
          "or _sample to their names.",
          whole.offset + whole.duration, name_, whole.offset + reached);
    }
    audio.repair = repair;

    float peak = peak_of(audio.samples);
    // A quiet span at the scale of 16-bit integers looks like loud speech at the usual scale, so
    // let the peak of the whole file decide.
    if (decoder_->stores_floats && peak > 1 && peak < kQuietestOfIntegers)
      peak = std::max(peak, peak_of_file());
    bring_to_full_scale(audio, peak, name_);
    return audio;
  }

 private:
  // Returns whether the part ends before the span.
  static bool narrow_to(Part part, AudioSpan& span) {
    const double rest = span.duration > 0 ? span.duration - part.skipped : INFINITY;
    span.offset += part.skipped;
    span.duration = rest;
    if (rest <= part.seconds + kEndToleranceSeconds) return false;
    span = {.offset = span.offset, .duration = part.seconds, .channel = span.channel};
    return true;
  }

  AudioSpan in_seconds(AudioSpan span, const char*& repair) const {
    const double length = decoder_->frames ? seconds_in(*decoder_->frames) : INFINITY;
    if (span.samples) {
      const auto [first, count, may_be_seconds] = *span.samples;
      const bool are_seconds = may_be_seconds && static_cast<double>(first + count) <= length + 1;
      const double units = are_seconds ? 1 : rate();
      const double duration = count > 0 ? static_cast<double>(count) / units : span.duration;
      if (span.duration > 0 && std::abs(duration - span.duration) > kEndToleranceSeconds) {
        reject("bad field",
               "{} samples of {} last {:.3f} s, and the duration is {} s. Give all the times in "
               "seconds.",
               count, name_, duration, span.duration);
      }
      span.offset = static_cast<double>(first) / units;
      span.duration = duration;
      span.exact = span.must_fit = count > 0;
    }
    if (span.may_be_cut_out && span.offset > 2 * kEndToleranceSeconds &&
        std::abs(span.duration - length) <= kEndToleranceSeconds) {
      repair = "were files just as long as their spans, so they were taken to be cut out already";
      return {.channel = span.channel};
    }
    return span;
  }

  Audio read_seconds(const AudioSpan& span) {
    if (span.channel && *span.channel >= decoder_->channels) {
      reject("bad field", "{} has no channel {}, only 0 to {}. Correct the channel.", name_,
             *span.channel, decoder_->channels - 1);
    }
    const int64_t length = decoder_->frames.value_or(INT64_MAX);
    const int64_t start = samples_in(span.offset, rate());
    if (start > 0 && start >= length) {
      if (decoder_->truncated) reject_as_damaged(length);
      reject("offset past the end",
             "the offset is {} s, but {} lasts {:.3f} s. Give the offset in seconds.", span.offset,
             name_, seconds_in(length));
    }
    const int64_t available = length - start;
    const int64_t stated = span.duration > 0 ? samples_in(span.duration, rate()) : available;
    // A duration that was rounded down to a whole second is less than a second short.
    const int64_t tolerance = samples_in(span.tolerance, rate()) - (span.tolerance >= 1 ? 1 : 0);

    Audio audio{.sample_rate = rate(), .averaged = decoder_->channels > 1 && !span.channel};
    audio.cropped = available - stated > tolerance;
    const bool ends_as_stated = audio.cropped || span.exact || decoder_->truncated;
    int64_t wanted = ends_as_stated ? std::min(stated, available) : available;
    if (decoder_->truncated && wanted == available) reject_as_damaged(length);
    // Where the length is not known, only reading on tells whether the end is near.
    if (!decoder_->frames && span.duration > 0) wanted = stated + tolerance + 1;
    const int64_t limit = samples_in(kMaxAudioSeconds, rate());
    if (wanted > limit && decoder_->frames) reject_as_too_long(name_);
    audio.samples = decode(start, std::min(wanted, limit + 1), span.channel);

    const auto decoded = std::ssize(audio.samples);
    if (decoded > limit) reject_as_too_long(name_);
    if (decoder_->frames && decoded < wanted) reject_as_damaged(start + decoded);
    if (!decoder_->frames) {
      audio.cropped = decoded - stated > tolerance;
      if (audio.cropped || span.exact) audio.samples.resize(std::min(stated, decoded));
    }
    if (decoded == 0) {
      reject("empty audio", "{} has no samples from {} s on. Check the file and the times.", name_,
             span.offset);
    }
    check_samples(audio.samples, name_);
    audio.ended_early = span.duration > 0 && stated - decoded > tolerance;
    return audio;
  }

  float peak_of_file() {
    if (file_peak_) return *file_peak_;
    float peak = 0;
    std::vector<float> block(kBlockValues);
    position_ = -1;  // The next span must seek.
    if (decoder_->seek(0)) {
      const int channels = decoder_->channels;
      for (int64_t got = 0; (got = decoder_->read(block.data(), kBlockValues / channels)) > 0;)
        peak = std::max(peak, peak_of(std::span(block).first(got * channels)));
    }
    return file_peak_.emplace(peak);
  }

  int rate() const { return decoder_->sample_rate; }
  double seconds_in(int64_t samples) const { return static_cast<double>(samples) / rate(); }

  [[noreturn]] void reject_as_damaged(int64_t sample) const {
    reject("corrupt audio", "{} is truncated or damaged at {:.2f} s. Copy it again.", name_,
           seconds_in(sample));
  }

  // Returns fewer than `count` samples if the file ends first.
  std::vector<float> decode(int64_t start, int64_t count, std::optional<int> channel) {
    std::vector<float> mono;
    energies_.assign(decoder_->channels, 0);
    energy_of_mean_ = 0;
    if (position_ != start && !decoder_->seek(start)) return mono;
    position_ = start;

    const int channels = decoder_->channels;
    const int64_t block_frames = std::min(count, kBlockValues / channels);
    std::vector<float> block(block_frames * channels);
    mono.reserve(std::min(count, samples_in(60, rate())));
    while (std::ssize(mono) < count) {
      const int64_t got =
          decoder_->read(block.data(), std::min(count - std::ssize(mono), block_frames));
      if (got < 0) reject_as_damaged(position_);
      if (got == 0) break;
      position_ += got;
      if (channels == 1) {
        mono.insert(mono.end(), block.begin(), block.begin() + got);
        continue;
      }
      for (auto at = block.begin(); at != block.begin() + got * channels; at += channels) {
        mono.push_back(channel ? at[*channel] : std::reduce(at, at + channels) / channels);
        energy_of_mean_ += mono.back() * mono.back();
        for (int each = 0; each < channels; ++each) energies_[each] += at[each] * at[each];
      }
    }
    return mono;
  }

  fs::path key_;
  std::string name_;
  std::unique_ptr<AudioDecoder> decoder_;
  int64_t position_ = 0;
  std::optional<float> file_peak_;
  // The energy of each channel and of their mean, in the last multi-channel span that was decoded.
  std::vector<double> energies_;
  double energy_of_mean_ = 0;
};

AudioReader::AudioReader() = default;
AudioReader::~AudioReader() = default;

Audio AudioReader::read(const AudioSpan& span) {
  return read(span, [&] { return io::ByteRange(span.path, kMissingAudio); });
}

Audio AudioReader::read_part(const AudioSpan& span, Part part) {
  return read_from(
      span, [&] { return io::ByteRange(span.path, kMissingAudio); }, part);
}

Audio AudioReader::read(const AudioSpan& span, const std::function<io::ByteRange()>& open) {
  return read_from(span, open, std::nullopt);
}

Audio AudioReader::read_from(const AudioSpan& span, const std::function<io::ByteRange()>& open,
                             std::optional<Part> part) {
  // The file leaves the cache during the read, so that a decoder that throws is not used again.
  std::unique_ptr<File> file;
  const auto is_wanted = [&](const auto& each) {
    return each->key().native() == span.path.native();
  };
  if (const auto kept = std::find_if(files_.begin(), files_.end(), is_wanted);
      kept != files_.end()) {
    file = std::move(*kept);
    files_.erase(kept);
  } else {
    file = std::make_unique<File>(span.path, open());
  }
  Audio audio = file->read(span, part);
  if (files_.size() == kFilesKeptOpen) files_.erase(files_.begin());
  files_.push_back(std::move(file));
  return audio;
}

int AudioReader::channels_of(const fs::path& path) {
  return open_decoder(io::ByteRange(path, kMissingAudio))->channels;
}

int64_t samples_in(double seconds, int sample_rate) {
  return std::llround(std::min(seconds * sample_rate, 0x1p61));
}

void check_samples(const std::vector<float>& samples, std::string_view name) {
  if (samples.empty()) reject("empty audio", "{} has no samples. Check its times.", name);
  // Float files may be at the scale of integer samples, but not so loud that power overflows.
  int insane = 0;
  for (const float sample : samples) insane |= !(std::abs(sample) <= 0x1p31F);
  if (insane != 0) {
    reject("corrupt audio", "{} has samples that are NaN or huge. Export it again.", name);
  }
}

void reject_as_too_long(std::string_view name) {
  reject("audio too long",
         "an utterance may last {} hours, and that of {} is longer. Cut it into spans with offset "
         "and duration.",
         kMaxAudioSeconds / 3600, name);
}

std::vector<float> resample(std::vector<float> samples, int from_rate, int to_rate) {
  if (from_rate == to_rate) return samples;
  std::vector<float> resampled(resampled_length(std::ssize(samples), from_rate, to_rate));
  if (resampled.empty()) return resampled;
  // soxr_oneshot() defaults to low quality, which attenuates the top third of the band.
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  const soxr_error_t error =
      soxr_oneshot(from_rate, to_rate, 1, samples.data(), samples.size(), nullptr, resampled.data(),
                   resampled.size(), nullptr, nullptr, &quality, nullptr);
  if (error) fail("cannot resample from {} to {} Hz: {}", from_rate, to_rate, error);
  return resampled;
}

}  // namespace headroom::data
