#include "data/augment/time_stretch.h"

#include <algorithm>
#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>

namespace headroom::data {
namespace {

// A phase is kept as a complex number of length 1, so that adding phases needs no trigonometry.
using Phase = std::complex<float>;

// Brings the magnitude back to 1 after rounding errors, with one step of Newton's method.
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
    // The normalisation always assumes two overlapping windows, even at the end, where there is
    // only one. The end then fades out, whereas dividing by a single window's tail can make a loud
    // click.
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
      // Use doubles, because the squares may be outside a float's range.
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
  // Calls `visit(index in the frame, index in the signal)` for each sample of the frame that lies
  // within a signal of `length` samples.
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

// Output frame t lies at position t * rate among the input frames. Its magnitudes are interpolated
// between the two input frames around that position, and the phase difference between those two
// frames is added to get the next output frame's phases.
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
