#include "optim/median_clipping.h"

#include <algorithm>

namespace headroom::optim {

double MedianClipping::factor(double norm, int64_t update, double medians) {
  if (update == 0) return 1;
  norms_[update % kPeriod] = static_cast<float>(norm);
  // The first estimates rest on few norms, which still change fast, so their threshold is doubled.
  const bool is_early = update == 10 || update == 20 || update == 40;
  if (is_early || update % kPeriod == 0) {
    const int64_t known = is_early ? update : kPeriod;
    std::array sorted = norms_;
    std::sort(sorted.begin(), sorted.end());
    // icefall takes the median at index (count / 4) * 2, with integer division.
    const float median = sorted[kPeriod - known + known / 4 * 2];
    threshold_ = static_cast<float>((is_early ? 2 : 1) * medians * median);
  }
  return threshold_ > 0 && norm > threshold_ ? threshold_ / norm : 1;
}

}  // namespace headroom::optim
