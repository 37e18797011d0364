#include "data/features/front_end.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/error.h"
#include "data/audio/audio.h"
#include "data/features/mel_filters.h"
#include "data/features/power_spectra.h"

namespace headroom::data {
namespace {

using Kind = FrontEndConfig::Kind;

constexpr int kShortestHop = 8;
// Few enough frames that their samples stay in the CPU cache.
constexpr int64_t kBlockFrames = int64_t{8} * kLanes;

// The log of a positive, normal number, to 2e-7. A call to libm would stop a loop from vectorising.
float log_of(float x) {
  constexpr auto kRootHalf = std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2);
  const int32_t exponent = (std::bit_cast<int32_t>(x) - kRootHalf) >> 23;
  const auto mantissa = std::bit_cast<float>(std::bit_cast<int32_t>(x) - (exponent << 23));
  const float s = (mantissa - 1) / (mantissa + 1), q = s * s;
  return static_cast<float>(exponent) * std::numbers::ln2_v<float> +
         s * (2 + q * (2.0F / 3 + q * (2.0F / 5 + q * (2.0F / 7))));
}

// An utterance's samples as frames see them: dithered, and continued beyond both ends.
class Signal {
 public:
  Signal(const FrontEndConfig& config, std::span<const float> samples,
         std::optional<RandomKey> dither)
      : config_(config), samples_(samples), dither_(config.dither > 0 ? dither : std::nullopt) {}

  // Returns the samples of `frames` frames from `first_frame` on. Frame t of the block starts at
  // index t * hop.
  const float* block(int64_t first_frame, int64_t frames) {
    const int64_t start = first_frame * config_.hop + config_.origin();
    const int64_t count = (frames - 1) * config_.hop + config_.window;
    if (config_.kind != Kind::kLogMel) {
      fetch(start, count);
      return fetched_.data();
    }
    // NeMo pre-emphasises the whole signal, and then pads it with zeros.
    fetch(start - 1, count + 1);
    const auto preemphasis = static_cast<float>(config_.preemphasis);
    for (int64_t n = 0; n < count; ++n) fetched_[n] = fetched_[n + 1] - preemphasis * fetched_[n];
    if (const int64_t end = std::ssize(samples_) - start; end < count) fetched_[end] = 0;
    return fetched_.data();
  }

  float at(int64_t n) const {
    const int64_t size = std::ssize(samples_);
    if (config_.kind == Kind::kPadded) {
      // The padded audio is reflected about its first and its last sample.
      const int64_t last = config_.most_samples() - 1;
      n = n > last && size <= last + 1 ? 2 * last - n : n;
      n = std::abs(n);
      if (n >= size) return 0;
    } else if (n < 0 || n >= size) {
      if (config_.kind == Kind::kLogMel) return 0;
      // Kaldi pads by reflection, repeated if the signal is very short.
      n = (n % (2 * size) + 2 * size) % (2 * size);
      if (n >= size) n = 2 * size - 1 - n;
    }
    if (!dither_) return samples_[n];
    return samples_[n] + static_cast<float>(config_.dither) * dither_->normal(n);
  }

 private:
  void fetch(int64_t start, int64_t count) {
    fetched_.resize(count);
    if (!dither_ && start >= 0 && start + count <= std::ssize(samples_)) {
      std::copy_n(samples_.begin() + start, count, fetched_.begin());
    } else {
      for (int64_t n = 0; n < count; ++n) fetched_[n] = at(start + n);
    }
  }

  const FrontEndConfig& config_;
  std::span<const float> samples_;
  std::optional<RandomKey> dither_;
  std::vector<float> fetched_;
};

// Kaldi takes the mean off each frame and pre-emphasises it, with its first sample repeated.
void emphasise_as_kaldi(const FrontEndConfig& config, std::span<Lanes> frames) {
  Lanes mean{};
  if (config.fbank.remove_dc) {
    mean = std::reduce(frames.begin(), frames.end()) / static_cast<float>(frames.size());
  }
  const auto preemphasis = static_cast<float>(config.preemphasis);
  Lanes previous = frames[0] - mean;
  for (Lanes& sample : frames) {
    const Lanes centred = sample - mean;
    sample = centred - preemphasis * previous;
    previous = centred;
  }
}

Lanes energy_in(const MelFilter& filter, std::span<const Lanes> power) {
  return std::inner_product(filter.weights.begin(), filter.weights.end(),
                            power.begin() + filter.first_bin, Lanes{});
}

// Gives each column of a row-major matrix mean 0 and deviation 1. A constant one becomes 0.
void standardize_columns(std::vector<float>& matrix, size_t columns) {
  const auto rows = static_cast<double>(matrix.size()) / static_cast<double>(columns);
  const auto for_each_value = [&](auto visit) {
    for (size_t row_start = 0; row_start < matrix.size(); row_start += columns) {
      for (size_t column = 0; column < columns; ++column) visit(matrix[row_start + column], column);
    }
  };
  std::vector<double> mean(columns), scale(columns);
  for_each_value([&](float x, size_t column) { mean[column] += x; });
  for (double& sum : mean) sum /= rows;
  for_each_value(
      [&](float x, size_t column) { scale[column] += (x - mean[column]) * (x - mean[column]); });
  for (double& sum : scale)
    sum = 1 / (std::sqrt(sum / std::max(rows - 1, 1.0)) + FrontEndConfig::kDeviationGuard);
  for_each_value(
      [&](float& x, size_t column) { x = static_cast<float>((x - mean[column]) * scale[column]); });
}

// Unlike standardize_columns(), this uses the biased variance, and adds `epsilon` inside the square
// root.
void standardize_waveform(std::vector<float>& samples, double epsilon) {
  const auto count = static_cast<double>(samples.size());
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  double squares = 0;
  for (const float x : samples) squares += (x - mean) * (x - mean);
  const double scale = 1 / std::sqrt(squares / count + epsilon);
  for (float& x : samples) x = static_cast<float>((x - mean) * scale);
}

// Takes natural logarithms to common ones, cuts off all that lies more than 80 dB below the peak,
// and scales the rest to about [-1, 1]. The peak is sought among the first `count` values.
void scale_to_peak(std::vector<float>& features, size_t count) {
  constexpr float kToCommon = std::numbers::log10e_v<float>, kRange = 8;
  const float lowest = std::ranges::max(std::span(features).first(count)) * kToCommon - kRange;
  for (float& x : features) x = (std::max(x * kToCommon, lowest) + 4) / 4;
}

}  // namespace

void FrontEndConfig::declare(Schema& schema) {
  schema.add_choice("features.kind", kind, {"log_mel", "fbank", "waveform", "whisper"},
                    "NeMo's log-mel, Kaldi's filter bank, the samples, or Whisper's log-mel");
  schema.add("features.sample_rate", sample_rate, {kMinSampleRate, kMaxSampleRate},
             "Rate, in Hz, to which audio is resampled");
  schema.add("features.mel_bins", mel_bins, {1, 1024}, "Mel filters: the width of a frame");
  schema.add("features.window", window, {2, 65536}, "Samples in a frame");
  schema.add("features.hop", hop, {1, 65536}, "Samples from one frame to the next");
  schema.add("features.fft_size", fft_size, {4, 65536}, "Points of the Fourier transform");
  schema.add("features.preemphasis", preemphasis, {0, 1}, "Pre-emphasis coefficient; 0 for none");
  schema.add("features.dither", dither, {0, 1}, "Noise added to stored waveforms in training");
  schema.add_choice("features.normalize", normalize, {"per_feature", "all_features", "none"},
                    "Over what an utterance's features get mean 0 and deviation 1");
  schema.add("features.fbank.low_hz", fbank.low_hz, {0, kMaxSampleRate},
             "Where the first filter begins");
  schema.add("features.fbank.high_hz", fbank.high_hz, {-kMaxSampleRate, kMaxSampleRate},
             "Where the last filter ends; 0 or less counts from half the sample rate");
  schema.add("features.fbank.snip_edges", fbank.snip_edges,
             "Keep only whole frames, instead of mirroring the audio at its ends");
  schema.add("features.fbank.remove_dc", fbank.remove_dc, "Take each frame's mean off");
  schema.add_choice("features.fbank.window_type", fbank.window_type,
                    {"povey", "hanning", "hamming", "rectangular"}, "The window's shape");
  schema.add("features.fbank.sample_scale", fbank.sample_scale, {1, 32768},
             "What a full-scale sample counts for: 1 in Lhotse, 32768 in Kaldi");
  schema.add("features.waveform.epsilon", waveform_epsilon, {1e-20, 1},
             "Added to a waveform's variance when it is normalised");
  schema.add("features.padded_frames", padded_frames, {2, 1e6},
             "With features.kind=whisper, audio is padded with silence to so many frames");
}

void FrontEndConfig::validate() const {
  if (kind == Kind::kWaveform) {
    if (mel_bins == 1 && hop == 1) return;
    refuse("a waveform's frame is one sample. Set features.mel_bins=1 and features.hop=1.");
  }
  if (hop < kShortestHop) refuse("features.hop is {}. Make it at least {}.", hop, kShortestHop);
  if (fft_size % 2 != 0 || fft_size < window) {
    refuse(
        "features.fft_size is {}, but must be even and at least features.window, which is {}. "
        "Set it to the next power of two.",
        fft_size, window);
  }
  if (mel_bins > fft_size / 2) {
    refuse(
        "features.mel_bins is {}, but features.fft_size={} resolves only {} frequencies. Lower "
        "the first or raise the second.",
        mel_bins, fft_size, fft_size / 2);
  }
  if (kind == Kind::kPadded && (preemphasis != 0 || normalize != Normalization::kNone ||
                                window != fft_size || window > 2 * (kTailFrames - 1) * hop)) {
    refuse(
        "features.kind=whisper scales its own features. Set features.normalize=none and "
        "features.preemphasis=0, and make features.window equal to features.fft_size and at most "
        "four hops long.");
  }
  const double top = top_hertz(*this);
  if (kind == Kind::kFbank && (fbank.low_hz >= top || top > sample_rate / 2.0)) {
    refuse(
        "the filters would run from {} to {} Hz. Set features.fbank.low_hz and "
        "features.fbank.high_hz to a band within 0 to {} Hz.",
        fbank.low_hz, top, sample_rate / 2.0);
  }
}

FrontEnd::FrontEnd(const FrontEndConfig& config) : config_(config) {
  config.validate();
  if (config.kind == Kind::kWaveform) return;
  window_ = scaled_window(config);
  filters_ = mel_filters(config);
}

std::vector<float> FrontEnd::operator()(std::span<const float> samples,
                                        std::optional<RandomKey> dither) const {
  std::vector<float> features;
  compute(samples, dither, features);
  return features;
}

void FrontEnd::compute(std::span<const float> samples, std::optional<RandomKey> dither,
                       std::vector<float>& features) const {
  const int64_t frames = config_.frames(static_cast<int64_t>(samples.size()));
  features.resize(frames * config_.mel_bins);
  if (frames == 0) return;
  if (config_.kind == Kind::kWaveform) {
    const Signal signal(config_, samples, dither);
    for (int64_t n = 0; n < frames; ++n) features[n] = signal.at(n);
    return normalize(features);
  }

  const bool kaldi = config_.kind == Kind::kFbank;
  Signal signal(config_, samples, dither);
  PowerSpectra spectra(config_.fft_size);
  // The window's position within the zero padding affects only the phases, so it need not be
  // centred.
  std::vector<Lanes> padded(config_.fft_size);
  const std::span<Lanes> windowed(padded.data(), config_.window);
  const float* block = nullptr;
  for (int64_t first = 0; first < frames; first += kLanes) {
    if (first % kBlockFrames == 0) block = signal.block(first, kBlockFrames);
    const int64_t hop = config_.hop;
    const float* sample = block + first % kBlockFrames * hop;
    for (Lanes& lanes : windowed) {
      lanes = Lanes{sample[0], sample[hop], sample[2 * hop], sample[3 * hop]};
      ++sample;
    }
    if (kaldi) emphasise_as_kaldi(config_, windowed);
    for (size_t n = 0; n < windowed.size(); ++n) windowed[n] *= window_[n];
    const std::span<const Lanes> power = spectra(padded);
    const int64_t used = std::min<int64_t>(kLanes, frames - first);
    for (int m = 0; m < config_.mel_bins; ++m) {
      const Lanes energy = energy_in(filters_[m], power);
      for (int64_t t = 0; t < used; ++t) features[(first + t) * config_.mel_bins + m] = energy[t];
    }
  }
  const float guard = config_.energy_guard(), least = config_.least_energy();
  for (float& energy : features) energy = log_of(std::max(energy + guard, least));
  if (config_.kind != Kind::kPadded) return normalize(features);
  // In audio that fits, a frame beyond the padding must not set the peak.
  const bool fits = std::ssize(samples) <= config_.most_samples();
  const int64_t counted = fits ? std::min<int64_t>(frames, config_.padded_frames) : frames;
  scale_to_peak(features, counted * config_.mel_bins);
}

void FrontEnd::normalize(std::vector<float>& features) const {
  using enum FrontEndConfig::Normalization;
  if (config_.kind == Kind::kWaveform) {
    if (config_.normalize != kNone) standardize_waveform(features, config_.waveform_epsilon);
    return;
  }
  if (config_.normalize == kPerFeature) standardize_columns(features, config_.mel_bins);
  if (config_.normalize == kAllFeatures) standardize_columns(features, 1);
}

}  // namespace headroom::data
