#include "data/augment/time_stretch.h"

#include <algorithm>
#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>

namespace headroom::data {
namespace {

// A phase is kept as a complex number of length 1, so that adding phases needs no trigonometry.
using Phase = std::complex<float>;

// One step of Newton's method, which takes off what rounding adds to the length.
Phase renormalized(Phase a) { return a * (1.5F - 0.5F * std::norm(a)); }

struct Spectrum {
  std::vector<float> magnitudes;
  std::vector<Phase> phases;
};

// The short-time Fourier transform and its inverse, a frame at a time. Frame t is centred on sample
// t * hop, with zeros beyond both ends.
class Frames {
 public:
  explicit Frames(int size)
      : hop_(size / 2), analysis_(size), synthesis_(size), frame_(size), bins_(size / 2 + 1) {
    fft_.SetFlag(Eigen::FFT<float>::HalfSpectrum);
    fft_.SetFlag(Eigen::FFT<float>::Unscaled);
    for (int n = 0; n < size; ++n)
      analysis_[n] = static_cast<float>(0.5 - 0.5 * std::cos(2 * std::numbers::pi * n / size));
    // The divisor counts two windows even where the last has no successor. The end then fades,
    // whereas dividing by that one window's tail can make a loud click.
    for (int n = 0; n < size; ++n) {
      const float own = analysis_[n], other = analysis_[(n + hop_) % size];
      synthesis_[n] = own / (own * own + other * other) / static_cast<float>(size);
    }
  }

  int64_t hop() const { return hop_; }

  void analyze(std::span<const float> samples, int64_t frame, Spectrum& into) {
    std::fill(frame_.begin(), frame_.end(), 0.0F);
    if (frame <= std::ssize(samples) / hop_) {
      for_each_sample(frame, std::ssize(samples), [&](int64_t n, int64_t sample) {
        frame_[n] = analysis_[n] * samples[sample];
      });
    }
    fft_.fwd(bins_.data(), frame_.data(), std::ssize(frame_));
    into.magnitudes.resize(bins_.size());
    into.phases.resize(bins_.size());
    for (size_t k = 0; k < bins_.size(); ++k) {
      // Their squares may be beyond a float's range.
      const double r = bins_[k].real(), i = bins_[k].imag();
      const double magnitude = std::sqrt(r * r + i * i);
      into.magnitudes[k] = static_cast<float>(magnitude);
      into.phases[k] = magnitude > 0 ? Phase{static_cast<float>(r / magnitude),
                                             static_cast<float>(i / magnitude)}
                                     : Phase{1, 0};
    }
  }

  void add_inverse(const Spectrum& spectrum, int64_t frame, std::vector<float>& samples) {
    for (size_t k = 0; k < bins_.size(); ++k)
      bins_[k] = spectrum.magnitudes[k] * spectrum.phases[k];
    fft_.inv(frame_.data(), bins_.data(), std::ssize(frame_));
    for_each_sample(frame, std::ssize(samples), [&](int64_t n, int64_t sample) {
      samples[sample] += synthesis_[n] * frame_[n];
    });
  }

 private:
  // With its place in the frame, and in a signal of this length.
  template <class Visit>
  void for_each_sample(int64_t frame, int64_t length, const Visit& visit) const {
    const int64_t start = (frame - 1) * hop_;
    const int64_t end = std::min(start + 2 * hop_, length);
    for (int64_t sample = std::max<int64_t>(start, 0); sample < end; ++sample)
      visit(sample - start, sample);
  }

  Eigen::FFT<float> fft_;
  int64_t hop_;
  std::vector<float> analysis_, synthesis_, frame_;
  std::vector<std::complex<float>> bins_;
};

}  // namespace

// Frame t of the result lies at t * rate among the input's frames. It takes its magnitudes from
// the two around that place, and the next frame's phases advance as they do between those two.
std::vector<float> time_stretch(std::span<const float> samples, double rate, int fft_size) {
  Frames frames(rate < 1 ? 2 * fft_size : fft_size);
  std::vector<float> stretched(stretched_length(std::ssize(samples), rate));
  Spectrum earlier, later;
  frames.analyze(samples, 0, earlier);
  frames.analyze(samples, 1, later);
  Spectrum made = earlier;
  const int64_t input_frames = 1 + std::ssize(samples) / frames.hop();
  int64_t held = 0;  // The frame in `earlier`.
  for (int64_t frame = 0; frame * rate < input_frames; ++frame) {
    const double place = frame * rate;
    if (const auto wanted = static_cast<int64_t>(place); wanted != held) {
      std::swap(earlier, later);
      if (wanted != held + 1) frames.analyze(samples, wanted, earlier);
      frames.analyze(samples, wanted + 1, later);
      held = wanted;
    }
    const auto weight = static_cast<float>(place - held);
    for (size_t k = 0; k < made.magnitudes.size(); ++k)
      made.magnitudes[k] = (1 - weight) * earlier.magnitudes[k] + weight * later.magnitudes[k];
    frames.add_inverse(made, frame, stretched);
    for (size_t k = 0; k < made.phases.size(); ++k)
      made.phases[k] =
          renormalized(made.phases[k] * later.phases[k] * std::conj(earlier.phases[k]));
  }
  return stretched;
}

}  // namespace headroom::data
