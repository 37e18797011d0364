#include "kernels/nn/layer_norm.h"

#include "kernels/elements.h"
#include "kernels/launch/column_sums.h"
#include "kernels/nn/gelu_function.h"

namespace headroom::kernels {
namespace {

// Sums a row of x, after computing it if there is a branch.
template <class T>
HEADROOM_DEVICE Wide<T> make_and_sum_row(const Team& team, const LayerNormForward& k, int row) {
  using W = Wide<T>;
  T* x = k.x.row<T>(row, k.width);
  if (!k.branch) return team.sum(k.width, zip(x)([](int, W each) { return each; }));
  const Dropout::Mask factor = k.f.factor(row);
  const auto rows = zip(k.branch.row<T>(row, k.width), or_zeros<T>(k.f.bias),
                        k.residual.row<T>(row, k.width), out(x));
  return team.sum(k.width, rows([&](int c, W branch, W bias, W residual, T& sum) -> W {
                    sum = residual + factor(c) * (branch + bias);
                    return sum;
                  }));
}

template <class T, bool gelu>
void normalize(const Launcher& launch, const LayerNormForward& k) {
  using W = Wide<T>;
  launch.rows(k.rows, k.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* input = k.x.row<T>(row, k.width);
    const W mean = make_and_sum_row<T>(team, k, row) / k.width;
    const W squares =
        team.sum(k.width, zip(input)([&](int, W x) { return (x - mean) * (x - mean); }));
    const W scale = 1 / sqrt_of(squares / k.width + k.epsilon);
    const auto rows = zip(input, k.weight.as<T>(), k.bias.as<T>(), out(k.y.row<T>(row, k.width)));
    team.for_each(k.width, rows([&](int, W x, W weight, W bias, T& y) {
                    const W normalized = (x - mean) * scale * weight + bias;
                    y = gelu ? gelu_of(normalized) : normalized;
                  }));
    team.once([&] {
      k.moments.row<W>(row, 2)[0] = mean;
      k.moments.row<W>(row, 2)[1] = scale;
    });
  });
}

template <class T>
void compute(const Launcher& launch, const LayerNormForward& k) {
  k.gelu ? normalize<T, true>(launch, k) : normalize<T, false>(launch, k);
}

// Gives an element of a row zero mean and unit variance.
template <class W>
struct Normalizer {
  W mean, scale;

  HEADROOM_DEVICE Normalizer(Pointer moments, int row)
      : mean(moments.row<W>(row, 2)[0]), scale(moments.row<W>(row, 2)[1]) {}
  HEADROOM_DEVICE W operator()(W x) const { return (x - mean) * scale; }
};

template <class T>
void compute(const Launcher& launch, const LayerNormGeluBackward& k) {
  using W = Wide<T>;
  launch.rows(k.rows, k.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Normalizer<W> unit(k.moments, row);
    const auto rows = zip(k.x.row<T>(row, k.width), k.weight.as<T>(), k.bias.as<T>(),
                          k.dy.row<T>(row, k.width), out(k.dnormalized.row<T>(row, k.width)));
    team.for_each(k.width, rows([&](int, W x, W weight, W bias, W dy, T& result) {
                    result = dy * gelu_slope(unit(x) * weight + bias);
                  }));
  });
}

template <class T>
void compute(const Launcher& launch, const LayerNormBackward& k) {
  using W = Wide<T>;
  const int width = k.width;
  launch.rows(k.rows, width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Normalizer<W> unit(k.moments, row);
    const T* input = k.x.row<T>(row, width);
    const T* incoming = k.dy.row<T>(row, width);
    const T* weights = k.weight.as<T>();
    const W mean =
        team.sum(width, zip(incoming, weights)([](int, W dy, W weight) { return dy * weight; })) /
        width;
    const auto aligned = [&](int, W x, W dy, W weight) { return dy * weight * unit(x); };
    const W along = team.sum(width, zip(input, incoming, weights)(aligned)) / width;
    const auto rows =
        zip(input, incoming, weights, or_zeros<T>(k.accumulate ? k.dx : Pointer{}, row, width),
            out(k.dx.row<T>(row, width)));
    team.for_each(width, rows([&](int, W x, W dy, W weight, W earlier, T& dx) {
                    dx = earlier + unit.scale * (dy * weight - mean - unit(x) * along);
                  }));
  });
  using Pair = Sums<W, 2>;
  add_to_gradients<Pair>(
      launch, k.rows, width,
      [=] HEADROOM_DEVICE(int, int row) {
        return zip(k.x.row<T>(row, width),
                   k.dy.row<T>(row, width))([unit = Normalizer<W>(k.moments, row)](int, W x, W dy) {
          return Pair{{dy * unit(x), dy}};
        });
      },
      k.dweight, k.dbias);
  if (!k.dbranch) return;
  kernels::launch(launch.queue, type_of<T>(),
                  PointwiseBackward{k.f, {}, k.dx, k.dbranch, k.dbranch_bias});
}

}  // namespace

HEADROOM_KERNEL(LayerNormForward);
HEADROOM_KERNEL(LayerNormGeluBackward);
HEADROOM_KERNEL(LayerNormBackward);

}  // namespace headroom::kernels
