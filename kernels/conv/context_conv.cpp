#include "kernels/conv/context_conv.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

// The index of the weight that links `output` to input `member` of its group, `back` steps earlier.
HEADROOM_PORTABLE int weight_index(const ContextConv& conv, int output, int member, int back) {
  return (output * kContextGroup + member) * conv.taps + conv.taps - 1 - back;
}

HEADROOM_PORTABLE int group_start(int channel) { return channel - channel % kContextGroup; }

template <class T>
void compute(const Launcher& launch, const ContextConvForward& k) {
  using W = Wide<T>;
  const ContextConv conv = k.conv;
  launch.rows(conv.steps.rows, conv.width * conv.taps * kContextGroup,
              [=] HEADROOM_DEVICE(const Team& team, int row) {
                const int taps = conv.steps.offsets == nullptr
                                     ? conv.taps
                                     : smaller(conv.taps, conv.steps.place(row).position + 1);
                T* y = k.y.row<T>(row, conv.width);
                team.for_each(conv.width, [&](int c) {
                  W sum = 0;
                  for (int back = 0; back < taps; ++back) {
                    const T* x = conv.x.row<T>(row - back * conv.spacing, conv.width);
                    for (int i = 0; i < kContextGroup; ++i)
                      sum += W{x[group_start(c) + i]} *
                             conv.weight.as<T>()[weight_index(conv, c, i, back)];
                  }
                  y[c] = sum < 0 ? W{0} : sum;
                });
              });
}

// The gradient of the convolution's output, before the ReLU.
template <class T>
HEADROOM_DEVICE Wide<T> gradient_at(const ContextConvBackward& k, int row, int channel) {
  const Wide<T> incoming = k.dy.row<T>(row, k.conv.width)[channel];
  return k.y.row<T>(row, k.conv.width)[channel] > 0 ? incoming : 0;
}

template <class T>
void compute(const Launcher& launch, const ContextConvBackward& k) {
  using W = Wide<T>;
  using ByMember = Sums<W, kContextGroup>;
  const ContextConv conv = k.conv;
  launch.rows(conv.steps.rows, conv.width * conv.taps * kContextGroup,
              [=] HEADROOM_DEVICE(const Team& team, int row) {
                const Ragged::Place place = conv.steps.place(row);
                const int taps = smaller(conv.taps, place.length - place.position);
                T* dx = k.dx.row<T>(row, conv.width);
                team.for_each(conv.width, [&](int c) {
                  W sum = 0;
                  for (int back = 0; back < taps; ++back) {
                    for (int i = 0; i < kContextGroup; ++i) {
                      const int output = group_start(c) + i;
                      sum +=
                          gradient_at<T>(k, row + back, output) *
                          conv.weight.as<T>()[weight_index(conv, output, c % kContextGroup, back)];
                    }
                  }
                  dx[c] = sum;
                });
              });
  column_sums<ByMember>(
      launch, {conv.taps, conv.steps.rows, conv.width},
      [=] HEADROOM_DEVICE(int back, int row) {
        const bool inside = back <= conv.steps.place(row).position;
        const T* x = conv.x.row<T>(inside ? row - back : row, conv.width);
        return [k, row, x, present = W(inside)](int c) {
          ByMember sums;
          for (int i = 0; i < kContextGroup; ++i)
            sums.of[i] = present * gradient_at<T>(k, row, c) * x[group_start(c) + i];
          return sums;
        };
      },
      [=] HEADROOM_DEVICE(int back, int c, const ByMember& sums) {
        for (int i = 0; i < kContextGroup; ++i)
          k.dweight.as<W>()[weight_index(conv, c, i, back)] += sums.of[i];
      });
}

}  // namespace

HEADROOM_KERNEL(ContextConvForward);
HEADROOM_KERNEL(ContextConvBackward);

}  // namespace headroom::kernels
