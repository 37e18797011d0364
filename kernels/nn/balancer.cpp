#include "kernels/nn/balancer.h"

#include "kernels/launch/group_sums.h"

namespace headroom::kernels {
namespace {

// A variance below this fraction of the mean square is only rounding error.
constexpr float kLeastVariance = 1e-6F;

template <class W>
HEADROOM_PORTABLE W side_of(W value, float least, float most) {
  return value > most ? 1 : value < least ? -1 : 0;
}

template <class T>
void compute(const Launcher& launch, const Balance& k) {
  using W = Wide<T>;
  using Moments = Sums<W, 2>;
  const int width = k.x.count;
  // Within a channel, h is an affine function of z = (x - mean) / deviation, so its rms needs no
  // further pass over the data.
  group_column_sums<Moments>(
      launch, k.rows, width,
      [=] HEADROOM_DEVICE(int, int row) {
        return zip(static_cast<const T*>(k.x.row<T>(row)))([](int, W x) {
          return Moments{{x, x * x}};
        });
      },
      [=] HEADROOM_DEVICE(int group, int c, const Moments& sums) {
        const W mean = sums.of[0] / k.rows.count(group);
        const W square = larger<W>(sums.of[1] / k.rows.count(group), 1e-20F);
        const bool varies = square - mean * mean > kLeastVariance * square;
        const W variance = varies ? square - mean * mean : kLeastVariance * square;
        const W deviation = sqrt_of(variance);
        const W by_mean = side_of(mean / deviation, k.least_mean, k.most_mean);
        const W by_rms = side_of(sqrt_of(square), k.least_rms, k.most_rms);
        const W offset = by_mean + by_rms * mean * deviation / square;
        const W slope = varies ? by_rms * variance / square - by_mean * mean / deviation : 0;
        const W scale = k.strength / larger<W>(sqrt_of(offset * offset + slope * slope), 1e-20F);
        W* line = k.lines.row<W>(group, 3 * width);
        line[c] = mean;
        line[width + c] = scale * offset;
        line[2 * width + c] = scale * slope / deviation;
      });
  launch.rows(k.rows.rows(), width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const W* mean = k.lines.row<W>(k.rows.group(row), 3 * width);
    const W* offset = mean + width;
    const W* slope = offset + width;
    const T* x = k.x.row<T>(row);
    T* gradient = k.gradient.row<T>(row);
    team.for_each(width, [&](int c) {
      const W g = gradient[c];
      gradient[c] = g + larger(g, -g) * (offset[c] + slope[c] * (x[c] - mean[c]));
    });
  });
}

}  // namespace

HEADROOM_KERNEL(Balance);

}  // namespace headroom::kernels
