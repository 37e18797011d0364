#include "kernels/nn/swoosh.h"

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

// Sets one row of `result` to mask * value(inputs...), element by element.
template <class T, class Value, class... Inputs>
HEADROOM_DEVICE void set_masked(const Team& team, const Swoosh& f, int row, Pointer result,
                                const Value& value, Inputs... inputs) {
  using W = Wide<T>;
  const auto rows =
      zip(out(result.row<T>(row, f.width)), or_zeros<W>(f.mask, f.rows.owners[row], f.width),
          inputs.template row<T>(row, f.width)...);
  const W unmasked = f.mask ? 0 : 1;
  team.for_each(f.width, rows([&](int, T& to, W mask, auto... from) {
                  to = (mask + unmasked) * value(from...);
                }));
}

template <class T>
void compute(const Launcher& launch, const SwooshForward& k) {
  using W = Wide<T>;
  const auto knee = static_cast<W>(k.f.knee);
  const auto offset = static_cast<W>(k.f.offset);
  launch.rows(k.f.rows.rows, 4 * k.f.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const auto swoosh = [&](W x) {
      const W z = x - knee;
      const W softplus = larger(z, W{0}) + log_one_plus(exp_of(smaller(z, -z)));
      return softplus - static_cast<W>(kLeak) * x - offset;
    };
    set_masked<T>(team, k.f, row, k.y, swoosh, k.f.x);
  });
}

template <class T>
void compute(const Launcher& launch, const SwooshBackward& k) {
  using W = Wide<T>;
  const auto knee = static_cast<W>(k.f.knee);
  launch.rows(k.f.rows.rows, 4 * k.f.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const auto gradient = [&](W x, W dy) {
      return dy * (sigmoid(x - knee) - static_cast<W>(kLeak));
    };
    set_masked<T>(team, k.f, row, k.dx, gradient, k.f.x, k.dy);
  });
}

}  // namespace

HEADROOM_KERNEL(SwooshForward);
HEADROOM_KERNEL(SwooshBackward);

}  // namespace headroom::kernels
