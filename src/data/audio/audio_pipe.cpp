#include "data/audio/audio_pipe.h"

#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/bad_input.h"
#include "base/log.h"
#include "data/audio/audio.h"
#include "data/audio/channels.h"
#include "data/audio/containers.h"
#include "data/audio/input_relay.h"
#include "data/audio/sample_scale.h"

namespace headroom::data {

struct AudioPipe::State {
  InputRelay input;
  std::optional<int> channel;
  int sample_rate;
  SF_INFO info{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> sound{nullptr, sf_close};
  std::unique_ptr<soxr, decltype(&soxr_delete)> resampler{nullptr, soxr_delete};
  std::optional<int64_t> stated_frames;  // Those of a WAV header's length that are still to come.
  std::optional<float> full_scale;       // Unset while all is silent.
  std::vector<double> energies;          // Of each channel so far.
  double energy_of_mean = 0;
  bool has_samples = false, has_warned = false;

  State(std::function<bool(bool)> goes_on, std::optional<int> only_channel, int rate)
      : input(std::move(goes_on)), channel(only_channel), sample_rate(rate) {}

  void open() {
    sound.reset(sf_open_fd(input.descriptor(), SFM_READ, &info, SF_FALSE));
    if (sound) return;
    input.raise_failure();
    reject("unreadable audio",
           "standard input: {} Pipe WAV into it, or give --raw RATE for 16-bit samples without a "
           "header.",
           sf_strerror(nullptr));
  }

  // A program that writes WAV to a pipe cannot know its length, and states none or a guess. So the
  // samples are read as raw ones, and that length only says where to look for tags.
  void open_samples_alone() {
    const int container = info.format & SF_FORMAT_TYPEMASK;
    const int coding = info.format & SF_FORMAT_SUBMASK, order = info.format & SF_FORMAT_ENDMASK;
    if ((container != SF_FORMAT_WAV && container != SF_FORMAT_WAVEX) || coding > SF_FORMAT_ALAW)
      return;
    stated_frames = info.frames;
    info.format = SF_FORMAT_RAW | coding | (order == SF_ENDIAN_BIG ? order : SF_ENDIAN_LITTLE);
    open();
  }

  bool only_tags_follow() const {
    constexpr int64_t kLongestTag = 1 << 24;
    const std::string next = input.peek(16);
    const std::string head = next.substr(std::min(next.find_first_not_of('\0'), next.size()), 8);
    if (head.starts_with("RIFF"))
      reject(
          "corrupt audio",
          "standard input is several WAV files end to end. Join them with sox or ffmpeg instead.");
    return head.size() == 8 && starts_metadata(head, kLongestTag);
  }

  std::vector<float> read_interleaved(int64_t frames) {
    if (stated_frames == 0) {
      if (only_tags_follow()) return {};
      stated_frames.reset();
    }
    std::vector<float> samples(std::min(frames, stated_frames.value_or(frames)) * info.channels);
    frames = sf_readf_float(sound.get(), samples.data(), std::ssize(samples) / info.channels);
    input.raise_failure();
    if (sf_error(sound.get()) != SF_ERR_NO_ERROR)
      fail("standard input: {}", sf_strerror(sound.get()));
    if (stated_frames) *stated_frames -= frames;
    samples.resize(frames * info.channels);
    return samples;
  }

  // A file's scale is told by all of its samples, but a stream's must be told by its first sound.
  void bring_to_full_scale(std::vector<float>& samples) {
    const float peak = peak_of(samples);
    const int coding = info.format & SF_FORMAT_SUBMASK;
    if (peak == 0 || (coding != SF_FORMAT_FLOAT && coding != SF_FORMAT_DOUBLE)) return;
    if (!full_scale) full_scale = are_whole(samples) ? kFullScale : 1;
    for (float& sample : samples) sample /= *full_scale;
    if (peak / *full_scale > kLoudestOrdinary)
      reject("bad scale",
             "standard input has a sample of {:g}. Give it floats within 1, or integers.", peak);
  }

  std::vector<float> to_mono(const std::vector<float>& interleaved) {
    const int channels = info.channels;
    if (channels == 1) return interleaved;
    std::vector<float> mono;
    energies.resize(channels);
    for (auto at = interleaved.begin(); at != interleaved.end(); at += channels) {
      mono.push_back(std::reduce(at, at + channels) / static_cast<float>(channels));
      energy_of_mean += mono.back() * mono.back();
      for (int each = 0; each < channels; ++each) energies[each] += at[each] * at[each];
    }
    if (!channel && !channels_cancel(energy_of_mean, energies)) return mono;
    if (!channel && !std::exchange(has_warned, true))
      log::warn("standard input {}", kChannelsCancel);
    const auto taken = channel ? *channel : std::ranges::max_element(energies) - energies.begin();
    for (size_t i = 0; i < mono.size(); ++i) mono[i] = interleaved[i * channels + taken];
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

AudioPipe::AudioPipe(const Options& options, int sample_rate, std::function<bool(bool)> goes_on)
    : state_(std::make_unique<State>(std::move(goes_on), options.channel, sample_rate)) {
  State& s = *state_;
  if (options.raw_rate) {
    if (s.input.peek(4) == "RIFF")
      reject("unreadable audio", "standard input has a WAV header. Leave --raw out.");
    s.info = {.samplerate = *options.raw_rate,
              .channels = 1,
              .format = SF_FORMAT_RAW | SF_FORMAT_PCM_16 | SF_ENDIAN_LITTLE};
  }
  s.open();
  if (s.info.samplerate < kMinSampleRate || s.info.samplerate > kMaxSampleRate)
    reject("unsupported audio", "standard input has {} samples a second. Give it from {} to {}.",
           s.info.samplerate, kMinSampleRate, kMaxSampleRate);
  if (s.channel && *s.channel >= s.info.channels)
    reject("missing channel",
           "standard input has {} channels, which count from 0. Give a lower --channel.",
           s.info.channels);
  s.open_samples_alone();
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
  std::vector<float> interleaved = s.read_interleaved(s.info.samplerate / 100);
  if (!std::exchange(s.has_samples, true) && interleaved.empty())
    reject("empty audio", "standard input has no samples. Check the program that writes to it.");
  if (!interleaved.empty()) check_samples(interleaved, "standard input");
  s.bring_to_full_scale(interleaved);
  const std::vector<float> mono = s.to_mono(interleaved);
  samples = s.resampler ? s.resample(mono) : mono;
  return !mono.empty();
}

}  // namespace headroom::data
