#include "kernels/nn/gelu.h"

#include "kernels/launch/column_sums.h"
#include "kernels/nn/gelu_function.h"

namespace headroom::kernels {
namespace {

template <class T>
void compute(const Launcher& launch, const GeluForward& k) {
  using W = Wide<T>;
  const int width = k.f.width;
  launch.rows(k.f.rows.rows, width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const auto rows = zip(k.x.row<T>(row, width), out(k.y.row<T>(row, width)));
    if (k.f.dropout.rate == 0)
      return team.for_each(width, rows([](int, W x, T& y) { y = gelu_of(x); }));
    const Dropout::Mask factor = k.f.factor(row);
    team.for_each(width, rows([&](int c, W x, T& y) { y = factor(c) * gelu_of(x); }));
  });
}

// Sets a row of dx, and gives its elements as terms of the sums.
template <class T, bool drops>
HEADROOM_DEVICE auto gelu_gradient(const GeluBackward& k, int row) {
  using W = Wide<T>;
  const int width = k.f.width;
  const auto rows =
      zip(k.x.row<T>(row, width), k.dy.row<T>(row, width), out(k.dx.row<T>(row, width)));
  return rows([factor = k.f.factor(row)](int c, W x, W dy, T& dx) {
    const W gradient = (drops ? factor(c) : 1) * dy * gelu_slope(x);
    dx = gradient;
    return Sums<W, 1>{{gradient}};
  });
}

template <class T, bool drops>
void differentiate(const Launcher& launch, const GeluBackward& k) {
  if (!k.dx_sums) {
    return launch.rows(k.f.rows.rows, k.f.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
      team.for_each(k.f.width, gelu_gradient<T, drops>(k, row));
    });
  }
  add_to_gradients<Sums<Wide<T>, 1>>(
      launch, k.f.rows.rows, k.f.width,
      [=] HEADROOM_DEVICE(int, int row) { return gelu_gradient<T, drops>(k, row); }, k.dx_sums);
}

template <class T>
void compute(const Launcher& launch, const GeluBackward& k) {
  k.f.dropout.rate > 0 ? differentiate<T, true>(launch, k) : differentiate<T, false>(launch, k);
}

}  // namespace

HEADROOM_KERNEL(GeluForward);
HEADROOM_KERNEL(GeluBackward);

}  // namespace headroom::kernels
