#pragma once

#include <array>
#include <cstdint>

namespace headroom::optim {

// ScaledAdam's gradient clipping, whose threshold is a multiple of the median of recent gradient
// norms. Checkpoints hold this object's raw bytes, so its layout is part of their format.
class MedianClipping {
 public:
  // Records the gradient norm of update number `update`, counted from 0, and returns the factor to
  // multiply that gradient by. `medians` is the threshold as a multiple of the median.
  double factor(double norm, int64_t update, double medians);

 private:
  static constexpr int kPeriod = 100;

  std::array<float, kPeriod> norms_{};
  float threshold_ = 0;  // 0 means no clipping.
};

}  // namespace headroom::optim
