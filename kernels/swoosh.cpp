#include "kernels/swoosh.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

constexpr double kLeak = 0.08;

// ln(1 + x) for x in [0, 1]. The series of 2 atanh(x / (2 + x)) vectorises, and errs by under 1e-8.
HEADROOM_PORTABLE float log_one_plus(float x) {
  const float s = x / (2 + x);
  const float q = s * s;
  const float tail = 1.0F / 7 + q * (1.0F / 9 + q * (1.0F / 11 + q * (1.0F / 13)));
  return 2 * s * (1 + q * (1.0F / 3 + q * (1.0F / 5 + q * tail)));
}
[[maybe_unused]] HEADROOM_PORTABLE double log_one_plus(double x) { return log1p(x); }

// Sets each element of a row of `result` to the mask times `value(column)`.
template <class T, class Value>
HEADROOM_DEVICE void set_masked(const Team& team, const Swoosh& f, int row, Pointer result,
                                const Value& value) {
  T* to = result.row<T>(row, f.width);
  if (!f.mask) return team.for_each(f.width, [&](int c) { to[c] = value(c); });
  const Wide<T>* mask = f.mask.row<Wide<T>>(f.rows.owners[row], f.width);
  team.for_each(f.width, [&](int c) { to[c] = mask[c] * value(c); });
}

template <class T>
void compute(const Launcher& launch, const SwooshForward& k) {
  using W = Wide<T>;
  const auto knee = static_cast<W>(k.f.knee);
  const auto offset = static_cast<W>(k.f.offset);
  launch.rows(k.f.rows.rows, 4 * k.f.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* x = k.f.x.row<T>(row, k.f.width);
    set_masked<T>(team, k.f, row, k.y, [&](int c) {
      const W z = x[c] - knee;
      const W softplus = larger(z, W{0}) + log_one_plus(exp_of(smaller(z, -z)));
      return softplus - static_cast<W>(kLeak) * x[c] - offset;
    });
  });
}

template <class T>
void compute(const Launcher& launch, const SwooshBackward& k) {
  using W = Wide<T>;
  const auto knee = static_cast<W>(k.f.knee);
  launch.rows(k.f.rows.rows, 4 * k.f.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* x = k.f.x.row<T>(row, k.f.width);
    const T* dy = k.dy.row<T>(row, k.f.width);
    set_masked<T>(team, k.f, row, k.dx,
                  [&](int c) { return dy[c] * (sigmoid<W>(x[c] - knee) - static_cast<W>(kLeak)); });
  });
}

}  // namespace

HEADROOM_KERNEL(SwooshForward);
HEADROOM_KERNEL(SwooshBackward);

}  // namespace headroom::kernels
