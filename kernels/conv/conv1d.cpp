#include "kernels/conv/conv1d.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

// For one frame of y: the row of x under its centre tap, and how many frames of the utterance, or
// of the chunk, lie before and after that row.
struct Centre {
  int row, before, after;
};

HEADROOM_PORTABLE Centre centre_of(const Conv1dWindow& window, int row) {
  const Ragged::Place place = window.y.place(row);
  const int position = place.position * window.stride;
  const int before = window.chunk > 0 ? position % window.chunk : position;
  const int after = window.x.length(place.utterance) - 1 - position;
  return {window.x.offsets[place.utterance] + position, before,
          window.chunk > 0 ? smaller(after, window.chunk - 1 - before) : after};
}

template <class T>
void compute(const Launcher& launch, const DepthwiseConv1d& k) {
  using W = Wide<T>;
  using Sum = Sums<W, 1>;
  const int width = k.window.width;
  const int dilation = k.window.dilation;
  const int taps_before = k.reversed ? k.window.taps - 1 - k.window.centre : k.window.centre;
  const int taps_after = k.window.taps - 1 - taps_before;
  launch.rows(
      k.window.y.rows, width * k.window.taps, [=] HEADROOM_DEVICE(const Team& team, int row) {
        const Centre centre = centre_of(k.window, row);
        const auto terms = [&](int shift) {
          const T* x = k.x.row<T>(centre.row + shift * dilation, width);
          const T* weight = k.weight.row<T>(k.window.centre + (k.reversed ? -shift : shift), width);
          return zip(x, weight)([](int, W a, W b) { return Sum{{a * b}}; });
        };
        const int first = -smaller(taps_before, centre.before / dilation);
        const int end = smaller(taps_after, centre.after / dilation) + 1;
        const auto rows = zip(or_zeros<T>(k.bias), out(k.y.row<T>(row, width)));
        team.sum_columns({0, width}, {first, end}, terms,
                         rows([](int, const Sum& sum, W bias, T& y) { y = sum.of[0] + bias; }));
      });
}

// Each pass over dy computes the gradients of this many taps. The first pass also gives the bias's.
constexpr int kTaps = 3;

template <class T>
void compute(const Launcher& launch, const DepthwiseConv1dWeightGradient& k) {
  using W = Wide<T>;
  using TapsAndBias = Sums<W, kTaps + 1>;
  const int width = k.window.width;
  const int taps = k.window.taps;
  column_sums<TapsAndBias>(
      launch, {ceil_div(taps, kTaps), k.window.y.rows, width},
      [=] HEADROOM_DEVICE(int pass, int row) {
        const Centre centre = centre_of(k.window, row);
        Several<T, kTaps> input;
        Sums<W, kTaps> present;
        for (int n = 0; n < kTaps; ++n) {
          const int shift = (pass * kTaps + n - k.window.centre) * k.window.dilation;
          const bool inside = -shift <= centre.before && shift <= centre.after;
          input.rows[n] = k.x.row<T>(inside ? centre.row + shift : centre.row, width);
          present.of[n] = inside ? 1 : 0;
        }
        return zip(input, k.dy.row<T>(row, width))([present](int, const Sums<W, kTaps>& x, W dy) {
          TapsAndBias sums;
          for (int n = 0; n < kTaps; ++n) sums.of[n] = present.of[n] * x.of[n] * dy;
          sums.of[kTaps] = dy;
          return sums;
        });
      },
      [=] HEADROOM_DEVICE(int pass, int c, const TapsAndBias& sums) {
        for (int n = 0; n < kTaps; ++n) {
          if (pass * kTaps + n < taps) k.dweight.row<W>(c, taps)[pass * kTaps + n] += sums.of[n];
        }
        if (pass == 0 && k.dbias) k.dbias.as<W>()[c] += sums.of[kTaps];
      });
}

}  // namespace

HEADROOM_KERNEL(DepthwiseConv1d);
HEADROOM_KERNEL(DepthwiseConv1dWeightGradient);

}  // namespace headroom::kernels
