#pragma once

#include <memory>
#include <span>

namespace headroom::data {

// A value for each of several frames, in one vector register.
inline constexpr int kLanes = 4;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

// The power spectra of kLanes frames at a time, by Eigen's FFT. Transforming them side by side is
// about as fast as FFTW, whose GPL would extend to the whole program. It holds scratch memory, so
// threads cannot share it.
class PowerSpectra {
 public:
  explicit PowerSpectra(int fft_size);  // Even.
  ~PowerSpectra();

  // frames: [fft_size]; the result: [fft_size / 2 + 1], valid until the next call.
  std::span<const Lanes> operator()(std::span<const Lanes> frames);

 private:
  struct Transform;
  std::unique_ptr<Transform> transform_;
};

}  // namespace headroom::data
