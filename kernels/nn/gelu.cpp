#include "kernels/nn/gelu.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

HEADROOM_PORTABLE double normal_cdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }

// Abramowitz and Stegun's 7.1.26, good to 1e-7. A call to libm would stop a loop from vectorising.
HEADROOM_PORTABLE float normal_cdf(float x) {
  const float t = reciprocal(1 + 0.23164189F * larger(x, -x));
  const float series =
      t * (0.254829592F +
           t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F))));
  const float tail = series * exp_of(-x * x / 2) / 2;
  return x < 0 ? tail : 1 - tail;
}

template <class W>
HEADROOM_PORTABLE W gelu_slope(W x) {
  return normal_cdf(x) + x * exp_of(-x * x / 2) * static_cast<W>(M_2_SQRTPI * M_SQRT1_2 / 2);
}

template <class T>
void compute(const Launcher& launch, const Gelu& k) {
  using W = Wide<T>;
  launch.rows(k.rows.rows, k.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* input = k.x.row<T>(row, k.width);
    const auto result = out(k.y.row<T>(row, k.width));
    const auto apply = [&](auto factor) {
      if (!k.dy) {
        return team.for_each(k.width, zip(input, result)([&](int c, W x, T& y) {
                               y = factor(c) * x * normal_cdf(x);
                             }));
      }
      const auto rows = zip(input, k.dy.row<T>(row, k.width), result);
      team.for_each(k.width,
                    rows([&](int c, W x, W dy, T& dx) { dx = factor(c) * dy * gelu_slope(x); }));
    };
    if (k.dropout.rate == 0) return apply([](int) { return 1.0F; });
    apply(k.dropout.mask(k.rows, row));
  });
}

}  // namespace

HEADROOM_KERNEL(Gelu);

}  // namespace headroom::kernels
