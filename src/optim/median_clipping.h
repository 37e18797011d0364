#pragma once

#include <array>
#include <cstdint>

namespace headroom::optim {

// ScaledAdam's limit on the gradient's norm: a multiple of the median of the recent ones. A
// checkpoint holds it as it lies in memory.
class MedianClipping {
 public:
  // Takes in the norm of an update, counted from 0, and returns the factor on its gradient.
  double factor(double norm, int64_t update, double medians);

 private:
  static constexpr int kPeriod = 100;

  std::array<float, kPeriod> norms_{};
  float threshold_ = 0;  // 0 is none.
};

}  // namespace headroom::optim
