#include "kernels/nn/frame_rate.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

// The fast rows that make up one slow row.
struct Span {
  int first, count;

  HEADROOM_PORTABLE Span(const TwoRates& rates, int slow_row) {
    const Ragged::Place place = rates.slow.place(slow_row);
    first = rates.fast.offsets[place.utterance] + place.position * rates.factor;
    count = smaller(rates.factor, rates.fast.offsets[place.utterance + 1] - first);
  }
  HEADROOM_PORTABLE int row(int index) const { return first + smaller(index, count - 1); }
};

template <class T>
struct Softmax {
  using W = Wide<T>;
  const T* scores;
  W top, total = 0;

  HEADROOM_PORTABLE explicit Softmax(const Downsample& down)
      : scores(down.scores.as<T>()), top(scores[0]) {
    for (int i = 1; i < down.rates.factor; ++i) top = larger<W>(top, scores[i]);
    for (int i = 0; i < down.rates.factor; ++i) total += exp_of(scores[i] - top);
  }
  HEADROOM_PORTABLE W operator()(int i) const { return exp_of(scores[i] - top) / total; }
};

template <class T>
void compute(const Launcher& launch, const DownsampleForward& k) {
  using Sum = Sums<Wide<T>, 1>;
  const TwoRates rates = k.down.rates;
  launch.rows(rates.slow.rows, rates.width * rates.factor,
              [=] HEADROOM_DEVICE(const Team& team, int row) {
                const Span span(rates, row);
                const Softmax<T> weights(k.down);
                T* y = k.y.row<T>(row, rates.width);
                team.sum_columns(
                    {0, rates.width}, {0, rates.factor},
                    [&](int i) {
                      return [x = k.down.x.row<T>(span.row(i), rates.width),
                              weight = weights(i)](int c) { return Sum{{weight * x[c]}}; };
                    },
                    [&](int c, const Sum& sum) { y[c] = sum.of[0]; });
              });
}

template <class T>
void compute(const Launcher& launch, const DownsampleBackward& k) {
  using W = Wide<T>;
  const TwoRates rates = k.down.rates;
  launch.rows(rates.slow.rows, rates.width * rates.factor,
              [=] HEADROOM_DEVICE(const Team& team, int row) {
                const Span span(rates, row);
                const Softmax<T> weights(k.down);
                const T* dy = k.dy.row<T>(row, rates.width);
                W* dscores = k.dscores.row<W>(row, rates.factor);
                W expected = 0;
                W weight = 0;  // The frame's weight, including that of its repeats as padding.
                for (int i = 0; i < rates.factor; ++i) {
                  const T* x = k.down.x.row<T>(span.row(i), rates.width);
                  const W dweight = team.sum(rates.width, [&](int c) { return W{dy[c]} * x[c]; });
                  expected += weights(i) * dweight;
                  team.once([&] { dscores[i] = dweight; });
                  weight = weights(i) + (i < span.count ? 0 : weight);
                  T* dx = k.dx.row<T>(span.row(i), rates.width);
                  team.for_each(rates.width, [&](int c) { dx[c] = weight * dy[c]; });
                }
                team.once([&] {
                  for (int i = 0; i < rates.factor; ++i)
                    dscores[i] = weights(i) * (dscores[i] - expected);
                });
              });
}

template <class T>
void compute(const Launcher& launch, const UpsampleForward& k) {
  const TwoRates rates = k.rates;
  launch.rows(rates.fast.rows, rates.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Ragged::Place place = rates.fast.place(row);
    const int from = rates.slow.offsets[place.utterance] + place.position / rates.factor;
    const T* x = k.x.row<T>(from, rates.width);
    T* y = k.y.row<T>(row, rates.width);
    team.for_each(rates.width, [&](int c) { y[c] = x[c]; });
  });
}

template <class T>
void compute(const Launcher& launch, const UpsampleBackward& k) {
  using Sum = Sums<Wide<T>, 1>;
  const TwoRates rates = k.rates;
  launch.rows(rates.slow.rows, rates.width * rates.factor,
              [=] HEADROOM_DEVICE(const Team& team, int row) {
                const Span span(rates, row);
                T* dx = k.dx.row<T>(row, rates.width);
                team.sum_columns(
                    {0, rates.width}, {span.first, span.first + span.count},
                    [&](int fast) {
                      return [dy = k.dy.row<T>(fast, rates.width)](int c) { return Sum{{dy[c]}}; };
                    },
                    [&](int c, const Sum& sum) { dx[c] = sum.of[0]; });
              });
}

template <class T>
void compute(const Launcher& launch, const PadFrames& k) {
  launch.rows(k.to.rows, k.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Ragged::Place place = k.to.place(row);
    const int length = k.from.length(place.utterance);
    const int64_t source = k.from.offsets[place.utterance] + smaller(place.position, length - 1);
    const T* x = k.x.row<T>(source, k.width);
    const float* filler = k.fillers + source * k.width;
    T* y = k.y.row<T>(row, k.width);
    team.for_each(k.width, [&](int c) {
      y[c] = place.position < length ? Wide<T>{x[c]} : Wide<T>{filler[c]};
    });
  });
}

}  // namespace

HEADROOM_KERNEL(PadFrames);
HEADROOM_KERNEL(DownsampleForward);
HEADROOM_KERNEL(DownsampleBackward);
HEADROOM_KERNEL(UpsampleForward);
HEADROOM_KERNEL(UpsampleBackward);

}  // namespace headroom::kernels
