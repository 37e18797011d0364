#include "data/audio/audio_pipe.h"

#include <sndfile.h>
#include <soxr.h>
#include <unistd.h>

#include <numeric>

#include "base/bad_input.h"
#include "data/audio/audio.h"

namespace headroom::data {

struct AudioPipe::State {
  SF_INFO info{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> sound{nullptr, sf_close};
  std::unique_ptr<soxr, decltype(&soxr_delete)> resampler{nullptr, soxr_delete};
  std::optional<int> channel;
  int sample_rate = 0;
  bool has_samples = false;

  void open() {
    sound.reset(sf_open_fd(STDIN_FILENO, SFM_READ, &info, SF_FALSE));
    if (sound) return;
    reject("unreadable audio",
           "standard input: {} Pipe WAV into it, or give --raw RATE for 16-bit samples without a "
           "header.",
           sf_strerror(nullptr));
  }

  std::vector<float> read_mono(int64_t count) const {
    std::vector<float> interleaved(count * info.channels);
    std::vector<float> mono(sf_readf_float(sound.get(), interleaved.data(), count));
    if (sf_error(sound.get()) != SF_ERR_NO_ERROR)
      fail("standard input: {}", sf_strerror(sound.get()));
    auto frame = interleaved.begin();
    for (float& sample : mono) {
      sample = channel
                   ? frame[*channel]
                   : std::reduce(frame, frame + info.channels) / static_cast<float>(info.channels);
      frame += info.channels;
    }
    return mono;
  }

  // No input drains the resampler.
  std::vector<float> resample(const std::vector<float>& from) const {
    std::vector<float> to(static_cast<size_t>(soxr_delay(resampler.get())) + 2 +
                          resampled_length(std::ssize(from), info.samplerate, sample_rate));
    size_t made = 0;
    const soxr_error_t error = soxr_process(resampler.get(), from.empty() ? nullptr : from.data(),
                                            from.size(), nullptr, to.data(), to.size(), &made);
    if (error != nullptr) fail("cannot resample standard input: {}", error);
    to.resize(made);
    return to;
  }
};

AudioPipe::AudioPipe(const Options& options, int sample_rate) : state_(std::make_unique<State>()) {
  State& s = *state_;
  s.channel = options.channel;
  s.sample_rate = sample_rate;
  if (options.raw_rate)
    s.info = {.samplerate = *options.raw_rate,
              .channels = 1,
              .format = SF_FORMAT_RAW | SF_FORMAT_PCM_16 | SF_ENDIAN_LITTLE};
  s.open();
  if (s.info.samplerate < kMinSampleRate || s.info.samplerate > kMaxSampleRate)
    reject("unsupported audio", "standard input has {} samples a second. Give it from {} to {}.",
           s.info.samplerate, kMinSampleRate, kMaxSampleRate);
  if (s.channel && *s.channel >= s.info.channels)
    reject("missing channel",
           "standard input has {} channels, which count from 0. Give a lower --channel.",
           s.info.channels);
  // A program that writes WAV to a pipe cannot know its length, and states none or a guess.
  const int container = s.info.format & SF_FORMAT_TYPEMASK,
            coding = s.info.format & SF_FORMAT_SUBMASK;
  const bool is_plain = coding <= SF_FORMAT_ALAW;
  if ((container == SF_FORMAT_WAV || container == SF_FORMAT_WAVEX) && is_plain &&
      s.info.seekable == 0) {
    s.info.format = SF_FORMAT_RAW | SF_ENDIAN_LITTLE | coding;
    s.open();
  }
  if (s.info.samplerate == sample_rate) return;
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  soxr_error_t error = nullptr;
  s.resampler.reset(
      soxr_create(s.info.samplerate, sample_rate, 1, &error, nullptr, &quality, nullptr));
  if (error != nullptr) fail("cannot resample standard input: {}", error);
}

AudioPipe::~AudioPipe() = default;

bool AudioPipe::read(std::vector<float>& samples) {
  State& s = *state_;
  const std::vector<float> mono = s.read_mono(s.info.samplerate / 100);
  if (!mono.empty() || !s.has_samples) check_samples(mono, "standard input");
  s.has_samples = true;
  samples = s.resampler ? s.resample(mono) : mono;
  return !mono.empty();
}

}  // namespace headroom::data
