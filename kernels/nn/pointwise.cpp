#include "kernels/nn/pointwise.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

template <class T>
void compute(const Launcher& launch, const PointwiseForward& k) {
  using W = Wide<T>;
  const int width = k.f.width;
  launch.rows(k.f.rows.rows, width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Dropout::Mask factor = k.f.factor(row);
    const auto rows = zip(k.x.row<T>(row, width), or_zeros<T>(k.f.bias),
                          or_zeros<T>(k.residual, row, width), out(k.y.row<T>(row, width)));
    with_activation(k.f.activation, [&](auto activation) {
      team.for_each(width, rows([&](int c, W x, W bias, W residual, T& y) {
                      y = residual + factor(c) * activation.value(x + bias);
                    }));
    });
  });
}

// Sets a row of dx, and gives its elements as terms of the bias's gradient.
template <class T, Activation kind>
HEADROOM_DEVICE auto row_gradient(const PointwiseBackward& k, int row) {
  using W = Wide<T>;
  const int width = k.f.width;
  const bool reads_x = kind != Activation::kIdentity;
  const bool x_lacks_bias = reads_x && kind != Activation::kRelu;
  return zip(
      or_zeros<T>(reads_x ? k.x : Pointer{}, row, width),
      or_zeros<T>(x_lacks_bias ? k.f.bias : Pointer{}), k.dy.row<T>(row, width),
      out(k.dx.row<T>(row, width)))([factor = k.f.factor(row)](int c, W x, W bias, W dy, T& dx) {
    const W gradient = dy * factor(c) * ActivationFunction<kind>{}.slope(x + bias);
    dx = gradient;
    return Sums<W, 1>{{gradient}};
  });
}

template <class T, Activation kind>
void differentiate(const Launcher& launch, const PointwiseBackward& k) {
  using Sum = Sums<Wide<T>, 1>;
  if (!k.dbias) {
    return launch.rows(k.f.rows.rows, k.f.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
      team.for_each(k.f.width, row_gradient<T, kind>(k, row));
    });
  }
  add_to_gradients<Sum>(
      launch, k.f.rows.rows, k.f.width,
      [=] HEADROOM_DEVICE(int, int row) { return row_gradient<T, kind>(k, row); }, k.dbias);
}

template <class T>
void compute(const Launcher& launch, const PointwiseBackward& k) {
  switch (k.f.activation) {
    case Activation::kIdentity: return differentiate<T, Activation::kIdentity>(launch, k);
    case Activation::kRelu: return differentiate<T, Activation::kRelu>(launch, k);
    case Activation::kSilu: return differentiate<T, Activation::kSilu>(launch, k);
    case Activation::kTanh: return differentiate<T, Activation::kTanh>(launch, k);
  }
}

template <class T>
void compute(const Launcher& launch, const GluForward& k) {
  using W = Wide<T>;
  launch.rows(k.rows, k.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* x = k.x.row<T>(row, 2 * k.width);
    const auto rows = zip(x, x + k.width, out(k.y.row<T>(row, k.width)));
    team.for_each(k.width, rows([](int, W value, W gate, T& y) { y = value * sigmoid(gate); }));
  });
}

template <class T>
void compute(const Launcher& launch, const GluBackward& k) {
  using W = Wide<T>;
  launch.rows(k.rows, k.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* x = k.x.row<T>(row, 2 * k.width);
    T* dx = k.dx.row<T>(row, 2 * k.width);
    const auto rows = zip(x, x + k.width, k.dy.row<T>(row, k.width), out(dx), out(dx + k.width));
    team.for_each(k.width, rows([](int, W value, W gate, W dy, T& dvalue, T& dgate) {
                    const W open = sigmoid(gate);
                    dvalue = dy * open;
                    dgate = dy * open * (1 - open) * value;
                  }));
  });
}

}  // namespace

HEADROOM_KERNEL(PointwiseForward);
HEADROOM_KERNEL(PointwiseBackward);
HEADROOM_KERNEL(GluForward);
HEADROOM_KERNEL(GluBackward);

}  // namespace headroom::kernels
