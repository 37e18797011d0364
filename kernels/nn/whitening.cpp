#include "kernels/nn/whitening.h"

#include "kernels/launch/group_sums.h"

namespace headroom::kernels {
namespace {

template <class T>
void compute(const Launcher& launch, const CentreColumns& k) {
  using W = Wide<T>;
  using Sum = Sums<W, 1>;
  const int width = k.x.count;
  group_column_sums<Sum>(
      launch, k.rows, width,
      [=] HEADROOM_DEVICE(int, int row) {
        return [x = k.x.row<T>(row)](int c) { return Sum{{x[c]}}; };
      },
      [=] HEADROOM_DEVICE(int group, int c, const Sum& sum) {
        k.means.row<W>(group, width)[c] = sum.of[0] / k.rows.count(group);
      });
  launch.rows(k.rows.rows(), width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* x = k.x.row<T>(row);
    const W* mean = k.means.row<W>(k.rows.group(row), width);
    T* centred = k.centred.row<T>(row, width);
    team.for_each(width, [&](int c) { centred[c] = x[c] - mean[c]; });
  });
}

template <class T>
void compute(const Launcher& launch, const WhiteningMatrices& k) {
  using W = Wide<T>;
  const int width = k.part_width;
  const int channels = k.parts * width;
  launch.rows(k.groups * channels, width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const W* covariance = k.covariances.row<W>(row, width);
    const W squares = team.sum(width, [&](int c) { return covariance[c] * covariance[c]; });
    team.once([&] {
      k.by_row.row<W>(row, 2)[0] = squares;
      k.by_row.row<W>(row, 2)[1] = covariance[row % width];
    });
  });
  launch.rows(k.groups * channels, channels, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const W* own = k.by_row.row<W>(row / channels, 2 * channels);
    const W squares = team.sum(channels, [&](int i) { return own[int64_t{2} * i]; });
    const W trace = team.sum(channels, [&](int i) { return own[int64_t{2} * i + 1]; });
    // Divided by the trace, the entries are at most 1, so they cannot overflow in any precision.
    const W inverse = trace > 0 ? 1 / trace : 0;
    const W diagonal = squares * inverse;
    const W scale = channels * diagonal * inverse >= k.limit ? inverse : 0;
    const W* covariance = k.covariances.row<W>(row, width);
    T* mixing = k.mixing.row<T>(row, width);
    team.for_each(width, [&](int c) {
      mixing[c] = scale * (covariance[c] - (c == row % width ? diagonal : 0));
    });
  });
}

template <class T>
void compute(const Launcher& launch, const AddDirection& k) {
  using W = Wide<T>;
  using Pair = Sums<W, 2>;
  const int width = k.gradient.count;
  group_column_sums<Pair>(
      launch, k.rows, width,
      [=] HEADROOM_DEVICE(int, int row) {
        return [g = k.gradient.row<T>(row), h = k.direction.row<W>(row, width)](int c) {
          return Pair{{W{g[c]} * g[c], h[c] * h[c]}};
        };
      },
      [=] HEADROOM_DEVICE(int group, int c, const Pair& sums) {
        k.squares.row<W>(group, 2 * width)[c] = sums.of[0];
        k.squares.row<W>(group, 2 * width)[width + c] = sums.of[1];
      });
  // The first entry of each group's row of `squares` is overwritten with the group's scale.
  launch.rows(k.rows.groups(), width, [=] HEADROOM_DEVICE(const Team& team, int group) {
    W* squares = k.squares.row<W>(group, 2 * width);
    const W of_gradient = team.sum(width, [&](int c) { return squares[c]; });
    const W of_direction = team.sum(width, [&](int c) { return squares[width + c]; });
    team.once([&] {
      squares[0] = of_direction > 0 ? k.strength * sqrt_of(of_gradient) / sqrt_of(of_direction) : 0;
    });
  });
  launch.rows(k.rows.rows(), width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const W scale = *k.squares.row<W>(k.rows.group(row), 2 * width);
    const W* direction = k.direction.row<W>(row, width);
    T* gradient = k.gradient.row<T>(row);
    team.for_each(width, [&](int c) { gradient[c] = gradient[c] + scale * direction[c]; });
  });
}

}  // namespace

HEADROOM_KERNEL(CentreColumns);
HEADROOM_KERNEL(WhiteningMatrices);
HEADROOM_KERNEL(AddDirection);

}  // namespace headroom::kernels
