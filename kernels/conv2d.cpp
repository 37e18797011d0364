#include "kernels/conv2d.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

HEADROOM_PORTABLE int output_pixels(const Conv2dGeometry& g) {
  return g.output_frames.rows * g.output_bins;
}

// The input pixels under the taps of one output pixel. A tap in the padding points at the centre,
// which always exists, and is not `present`: loops over channels then need no branch.
template <class W>
struct Window {
  int64_t pixel[kConv2dTaps];
  W present[kConv2dTaps];

  HEADROOM_PORTABLE Window(const Conv2dGeometry& g, int output_pixel) {
    const Ragged::Place place = g.output_frames.place(output_pixel / g.output_bins);
    const int frame = 2 * place.position;
    const int bin = 2 * (output_pixel % g.output_bins);
    const int frames = g.input_frames.length(place.utterance);
    const int64_t centre =
        int64_t{g.input_frames.offsets[place.utterance] + frame} * g.input_bins + bin;
    for (int tap = 0; tap < kConv2dTaps; ++tap) {
      const int down = tap / 3 - 1;
      const int across = tap % 3 - 1;
      const bool inside = frame + down >= 0 && frame + down < frames && bin + across >= 0 &&
                          bin + across < g.input_bins;
      pixel[tap] = inside ? centre + down * g.input_bins + across : centre;
      present[tap] = inside ? 1 : 0;
    }
  }
};

// The input under a window, as a function of tap and channel.
template <class T, bool stem>
HEADROOM_DEVICE auto window_values(const Conv2dGeometry& g, const T* x, int output_pixel) {
  using W = Wide<T>;
  const Window<W> window(g, output_pixel);
  if constexpr (stem) {
    Sums<W, kConv2dTaps> values;
    for (int tap = 0; tap < kConv2dTaps; ++tap) {
      values.of[tap] = window.present[tap] * x[window.pixel[tap]];
    }
    return [values](int tap, int) { return values.of[tap]; };
  } else {
    return [window, x, channels = g.channels](int tap, int c) {
      return window.present[tap] * (x + window.pixel[tap] * channels)[c];
    };
  }
}

template <class T, bool stem>
void convolve(const Launcher& launch, const ChannelwiseConv2dForward& k) {
  using W = Wide<T>;
  const int channels = k.geometry.channels;
  launch.rows(output_pixels(k.geometry), channels * kConv2dTaps,
              [=] HEADROOM_DEVICE(const Team& team, int pixel) {
                const auto x = window_values<T, stem>(k.geometry, k.x.as<T>(), pixel);
                T* y = k.y.row<T>(pixel, channels);
                team.for_each(channels, [&](int c) {
                  W sum = k.bias.as<T>()[c];
                  for (int tap = 0; tap < kConv2dTaps; ++tap) {
                    sum += x(tap, c) * k.weight.row<T>(tap, channels)[c];
                  }
                  y[c] = stem ? larger(sum, W{0}) : sum;
                });
              });
}

template <class T>
void compute(const Launcher& launch, const ChannelwiseConv2dForward& k) {
  k.stem ? convolve<T, true>(launch, k) : convolve<T, false>(launch, k);
}

template <class T, bool stem>
void correlate(const Launcher& launch, const ChannelwiseConv2dWeightGradient& k) {
  using W = Wide<T>;
  using TapsAndBias = Sums<W, kConv2dTaps + 1>;
  const int channels = k.geometry.channels;
  column_sums<TapsAndBias>(
      launch, {1, output_pixels(k.geometry), channels},
      [=] HEADROOM_DEVICE(int, int pixel) {
        const T* dy = k.dy.row<T>(pixel, channels);
        const T* y = stem ? k.y.row<T>(pixel, channels) : dy;
        return [x = window_values<T, stem>(k.geometry, k.x.as<T>(), pixel), y, dy](int c) {
          const W incoming = dy[c];
          const W gradient = !stem || y[c] > 0 ? incoming : 0;
          TapsAndBias sums;
          for (int tap = 0; tap < kConv2dTaps; ++tap) sums.of[tap] = gradient * x(tap, c);
          sums.of[kConv2dTaps] = gradient;
          return sums;
        };
      },
      [=] HEADROOM_DEVICE(int, int c, const TapsAndBias& sums) {
        for (int tap = 0; tap < kConv2dTaps; ++tap) {
          k.dweight.row<W>(c, kConv2dTaps)[tap] += sums.of[tap];
        }
        k.dbias.as<W>()[c] += sums.of[kConv2dTaps];
      });
}

template <class T>
void compute(const Launcher& launch, const ChannelwiseConv2dWeightGradient& k) {
  k.stem ? correlate<T, true>(launch, k) : correlate<T, false>(launch, k);
}

// Along each axis, input i is under tap i + 1 - 2o of output o, for o = i / 2 and, if i is odd,
// for the next one.
template <class T>
void compute(const Launcher& launch, const DepthwiseConv2dInputGradient& k) {
  using W = Wide<T>;
  const Conv2dGeometry g = k.geometry;
  launch.rows(g.input_frames.rows * g.input_bins, g.channels * 4,
              [=] HEADROOM_DEVICE(const Team& team, int pixel) {
                const Ragged::Place place = g.input_frames.place(pixel / g.input_bins);
                const int bin = pixel % g.input_bins;
                const int last_frame =
                    smaller((place.position + 1) / 2, g.output_frames.length(place.utterance) - 1);
                const int last_bin = smaller((bin + 1) / 2, g.output_bins - 1);
                const T* dy[4];
                const T* weight[4];
                W present[4];
                for (int n = 0; n < 4; ++n) {
                  const int frame = smaller(place.position / 2 + n / 2, last_frame);
                  const int output_bin = smaller(bin / 2 + n % 2, last_bin);
                  const int tap = (place.position + 1 - 2 * frame) * 3 + bin + 1 - 2 * output_bin;
                  const int64_t row = g.output_frames.offsets[place.utterance] + frame;
                  dy[n] = k.dy.row<T>(row * g.output_bins + output_bin, g.channels);
                  weight[n] = k.weight.row<T>(tap, g.channels);
                  present[n] = frame == place.position / 2 + n / 2 && output_bin == bin / 2 + n % 2;
                }
                T* dx = k.dx.row<T>(pixel, g.channels);
                team.for_each(g.channels, [&](int c) {
                  W sum = 0;
                  for (int n = 0; n < 4; ++n) sum += present[n] * dy[n][c] * weight[n][c];
                  dx[c] = sum;
                });
              });
}

}  // namespace

HEADROOM_KERNEL(ChannelwiseConv2dForward);
HEADROOM_KERNEL(ChannelwiseConv2dWeightGradient);
HEADROOM_KERNEL(DepthwiseConv2dInputGradient);

}  // namespace headroom::kernels
