#include "data/features/power_spectra.h"

#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>
#include <vector>

namespace headroom::data {
namespace {

// Makes the lanes look like one number, which is all that Eigen's FFT asks of its scalar type.
struct LaneScalar {
  Lanes lanes;

  LaneScalar() = default;
  LaneScalar(Lanes values) : lanes(values) {}
  LaneScalar(double value) : lanes(Lanes{} + static_cast<float>(value)) {}

  LaneScalar operator-() const { return -lanes; }
  LaneScalar& operator+=(LaneScalar other) { return *this = lanes + other.lanes; }
  LaneScalar& operator-=(LaneScalar other) { return *this = lanes - other.lanes; }
  LaneScalar& operator*=(LaneScalar other) { return *this = lanes * other.lanes; }
  friend LaneScalar operator+(LaneScalar a, LaneScalar b) { return a += b; }
  friend LaneScalar operator-(LaneScalar a, LaneScalar b) { return a -= b; }
  friend LaneScalar operator*(LaneScalar a, LaneScalar b) { return a *= b; }
};

using LaneComplex = std::complex<LaneScalar>;

}  // namespace

// A real transform is done as a complex one of half the size: the even samples are the real parts,
// and the odd samples are the imaginary parts.
struct PowerSpectra::Transform {
  explicit Transform(int half) : pairs(half), spectrum(half), power(half + 1) {
    for (int k = 0; k <= half / 2; ++k)
      twiddles.emplace_back(std::polar(1.0, -std::numbers::pi * k / half));
  }

  // Bins k and -k of the complex transform give bin k of the even samples' spectrum and of the odd
  // samples' spectrum. One butterfly then combines the two.
  void unpack_power() {
    const size_t size = spectrum.size();
    const auto squared = [](LaneComplex z) {
      return 0.25F * (z.real() * z.real() + z.imag() * z.imag()).lanes;
    };
    for (size_t k = 0; k <= size / 2; ++k) {
      const LaneComplex a = spectrum[k], b = spectrum[k == 0 ? 0 : size - k];
      const LaneComplex even(a.real() + b.real(), a.imag() - b.imag());
      const LaneComplex odd(a.imag() + b.imag(), b.real() - a.real());
      const LaneComplex turned = odd * LaneComplex(twiddles[k].real(), twiddles[k].imag());
      power[k] = squared(even + turned);
      power[size - k] = squared(even - turned);
    }
  }

  Eigen::FFT<LaneScalar> fft;
  std::vector<std::complex<float>> twiddles;
  std::vector<LaneComplex> pairs, spectrum;
  std::vector<Lanes> power;
};

PowerSpectra::PowerSpectra(int fft_size) : transform_(std::make_unique<Transform>(fft_size / 2)) {}

PowerSpectra::~PowerSpectra() = default;

std::span<const Lanes> PowerSpectra::operator()(std::span<const Lanes> frames) {
  Transform& t = *transform_;
  for (size_t n = 0; n < t.pairs.size(); ++n) t.pairs[n] = {frames[2 * n], frames[2 * n + 1]};
  t.fft.fwd(t.spectrum.data(), t.pairs.data(), std::ssize(t.pairs));
  t.unpack_power();
  return t.power;
}

}  // namespace headroom::data
