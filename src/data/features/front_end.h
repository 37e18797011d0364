#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <algorithm>
#include "base/random.h"
#include "formats/schema.h"

namespace headroom::data {

// The settings that apply only to Kaldi's fbank features, under the keys `features.fbank.*`. The
// defaults are Lhotse's and icefall's.
struct FbankConfig {
  enum class Window { kPovey, kHanning, kHamming, kRectangular };

  double low_hz = 20;
  double high_hz = -400;  // If not positive, counted from the Nyquist frequency.
  bool snip_edges = false;
  bool remove_dc = true;
  Window window_type = Window::kPovey;
  double sample_scale = 1;  // Kaldi itself reads samples as 16-bit integers: 32768.

  bool operator==(const FbankConfig&) const = default;
};

// Keys `features.*`. Lengths are in samples.
struct FrontEndConfig {
  // kLogMel is NeMo's log-mel spectrogram, and kFbank is Kaldi's filter bank. kWaveform passes the
  // raw samples through, each as a frame with one value. kPadded is the log-mel spectrogram of
  // audio that is padded with silence to `padded_frames`; see kTailFrames.
  enum class Kind { kLogMel, kFbank, kWaveform, kPadded };
  enum class Normalization { kPerFeature, kAllFeatures, kNone };

  Kind kind = Kind::kLogMel;
  int sample_rate = 16000;  // Audio at any other rate is resampled.
  int mel_bins = 80;
  int window = 400;
  int hop = 160;
  int fft_size = 512;
  double preemphasis = 0.97;
  double dither = 1e-5;  // Only in training, and only from waveforms.
  Normalization normalize = Normalization::kPerFeature;
  FbankConfig fbank;
  double waveform_epsilon = 1e-7;  // Transformers uses this value, and fairseq uses 1e-5.

  int padded_frames = 3000;

  // Of kPadded's padding, only this many frames are computed. The last of them hears no audio, so a
  // model that repeats it gets what the whole padding would have given.
  static constexpr int kTailFrames = 3;

  void declare(Schema& schema);
  void validate() const;  // Refuses values that do not go together.
  bool operator==(const FrontEndConfig&) const = default;

  double hop_ms() const { return 1000.0 * hop / sample_rate; }
  // The fewest samples that give `frames` frames. `frames` must be at least 1.
  int64_t samples_for(int64_t frames) const {
    if (kind == Kind::kPadded) return std::max<int64_t>(frames - 1 - kTailFrames, 0) * hop + 1;
    if (kind != Kind::kFbank) return frames * hop;
    return fbank.snip_edges ? (frames - 1) * hop + window : frames * hop - hop / 2;
  }
  int64_t frames(int64_t samples) const {
    if (kind == Kind::kPadded && samples > 0) return (samples + hop - 1) / hop + kTailFrames;
    return samples < samples_for(1) ? 0 : 1 + (samples - samples_for(1)) / hop;
  }
  // The most samples that a model with this front end takes at once.
  int64_t most_samples() const {
    return kind == Kind::kPadded ? int64_t{padded_frames} * hop : INT64_MAX;
  }
  // The sample at which frame 0 starts.
  int origin() const {
    if (kind != Kind::kFbank) return -(window + 1) / 2;
    return fbank.snip_edges ? 0 : hop / 2 - window / 2;
  }

  // A feature is ln max(energy + energy_guard, least_energy).
  float energy_guard() const { return kind == Kind::kLogMel ? 0x1p-24F : 0; }
  float least_energy() const {
    return kind == Kind::kFbank ? 0x1p-23F : kind == Kind::kPadded ? 1e-10F : 0;
  }
  static constexpr double kDeviationGuard = 1e-5;
};

// A triangle's weights on the FFT bins from `first_bin`; it is zero on all others.
struct MelFilter {
  int first_bin = 0;
  std::vector<float> weights;
};

// Computes features [frames, mel_bins] from mono samples in [-1, 1] at the config's rate.
// Thread-safe.
class FrontEnd {
 public:
  explicit FrontEnd(const FrontEndConfig& config);

  const FrontEndConfig& config() const { return config_; }

  std::vector<float> operator()(std::span<const float> samples,
                                std::optional<RandomKey> dither = std::nullopt) const;
  // Like operator(), but reuses the capacity of `features`.
  void compute(std::span<const float> samples, std::optional<RandomKey> dither,
               std::vector<float>& features) const;
  // The last step of compute(), for log energies that were computed elsewhere.
  void normalize(std::vector<float>& features) const;

 private:
  FrontEndConfig config_;
  std::vector<float> window_;
  std::vector<MelFilter> filters_;
};

}  // namespace headroom::data
