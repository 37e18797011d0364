#include "kernels/nn/bias_norm.h"

#include "kernels/launch/group_sums.h"

namespace headroom::kernels {
namespace {

// x - bias, as a function of the column.
template <class T>
HEADROOM_DEVICE auto shifted(const BiasNorm& norm, int row) {
  return [x = norm.x.row<T>(row, norm.width), bias = norm.bias.as<T>()](int c) {
    return Wide<T>{x[c]} - bias[c];
  };
}

template <class T>
void compute(const Launcher& launch, const BiasNormForward& k) {
  using W = Wide<T>;
  const BiasNorm norm = k.norm;
  launch.rows(norm.rows.rows(), norm.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const auto z = shifted<T>(norm, row);
    const W squares = team.sum(norm.width, [&](int c) { return z(c) * z(c); });
    const W inverse_rms = 1 / sqrt_of(squares / norm.width);
    const W scale = inverse_rms * exp_of(W{*norm.log_scale.as<T>()});
    const T* x = norm.x.row<T>(row, norm.width);
    T* y = k.y.row<T>(row, norm.width);
    team.for_each(norm.width, [&](int c) { y[c] = x[c] * scale; });
    team.once([&] { norm.inverse_rms.as<W>()[row] = inverse_rms; });
  });
}

template <class T>
void compute(const Launcher& launch, const BiasNormBackward& k) {
  using W = Wide<T>;
  using Sum = Sums<W, 1>;
  const BiasNorm norm = k.norm;
  W* const along = k.by_row.as<W>();  // dy . y, which is the row's part of dlog_scale.
  const W* const inverse_rms = norm.inverse_rms.as<W>();
  launch.rows(norm.rows.rows(), norm.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const auto z = shifted<T>(norm, row);
    const T* x = norm.x.row<T>(row, norm.width);
    const T* dy = k.dy.row<T>(row, norm.width);
    T* dx = k.dx.row<T>(row, norm.width);
    const W scale = inverse_rms[row] * exp_of(W{*norm.log_scale.as<T>()});
    const W own = scale * team.sum(norm.width, [&](int c) { return W{dy[c]} * x[c]; });
    const W pull = own * inverse_rms[row] * inverse_rms[row] / norm.width;
    team.for_each(norm.width, [&](int c) { dx[c] = scale * dy[c] - pull * z(c); });
    team.once([&] { along[row] = own; });
  });
  column_sums<Sum>(
      launch, {1, norm.rows.rows(), norm.width},
      [=] HEADROOM_DEVICE(int, int row) {
        const W pull = along[row] * inverse_rms[row] * inverse_rms[row] / norm.width;
        return [z = shifted<T>(norm, row), pull](int c) { return Sum{{pull * z(c)}}; };
      },
      [=] HEADROOM_DEVICE(int, int c, const Sum& sum) { k.dbias.as<W>()[c] += sum.of[0]; });
  add_limited_gradient<T>(
      launch, norm.rows, norm.log_scale, 1, k.dlog_scale,
      [=] HEADROOM_DEVICE(int, int row) { return [own = along[row]](int) { return Sum{{own}}; }; });
}

}  // namespace

HEADROOM_KERNEL(BiasNormForward);
HEADROOM_KERNEL(BiasNormBackward);

}  // namespace headroom::kernels
