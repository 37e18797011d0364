#pragma once

#include <memory>
#include <span>

namespace headroom::data {

// A value for each of several frames, in one vector register.
inline constexpr int kLanes = 4;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

// Computes the power spectra of kLanes frames at a time, with Eigen's FFT. Transforming them side
// by side is about as fast as FFTW, whose GPL would extend to the whole program. An instance holds
// scratch memory, so threads cannot share one.
class PowerSpectra {
 public:
  explicit PowerSpectra(int fft_size);  // `fft_size` must be even.
  ~PowerSpectra();

  // frames: [fft_size]; the result: [fft_size / 2 + 1], valid until the next call.
  std::span<const Lanes> operator()(std::span<const Lanes> frames);

 private:
  struct Transform;
  std::unique_ptr<Transform> transform_;
};

}  // namespace headroom::data
