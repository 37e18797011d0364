#include "kernels/conv/conv2d.h"

#include "kernels/conv/conv2d_taps.h"
#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

// The input pixels under the taps of one output pixel. A tap in the padding points at the
// utterance's first pixel, and is not `present`: loops over channels then need no branch.
template <class W>
struct Window {
  int64_t pixel[kConv2dTaps];
  W present[kConv2dTaps];

  HEADROOM_PORTABLE Window(const Conv2dGeometry& g, int output_pixel) {
    const Ragged::Place place = g.output_frames.place(output_pixel / g.output_bins);
    const int frame = 2 * place.position - g.lag;
    const int bin = 2 * (output_pixel % g.output_bins) - g.lag;
    const int frames = g.input_frames.length(place.utterance);
    const int64_t first = int64_t{g.input_frames.offsets[place.utterance]} * g.input_bins;
    const int64_t centre = first + int64_t{frame} * g.input_bins + bin;
    for (int tap = 0; tap < kConv2dTaps; ++tap) {
      const int down = tap / 3 - 1;
      const int across = tap % 3 - 1;
      const bool inside = frame + down >= 0 && frame + down < frames && bin + across >= 0 &&
                          bin + across < g.input_bins;
      pixel[tap] = inside ? centre + down * g.input_bins + across : first;
      present[tap] = inside ? 1 : 0;
    }
  }
};

// Zips the input under an output pixel's window with further rows: body(taps, others...).
template <class T, bool stem, class Body, class... Others>
HEADROOM_DEVICE auto zip_window(const Conv2dGeometry& g, const T* x, int output_pixel, Body body,
                                Others... others) {
  using W = Wide<T>;
  const Window<W> window(g, output_pixel);
  Taps<W> factors;
  for (int tap = 0; tap < kConv2dTaps; ++tap) factors.of[tap] = window.present[tap];
  if constexpr (stem) {
    for (int tap = 0; tap < kConv2dTaps; ++tap) factors.of[tap] *= x[window.pixel[tap]];
    return zip(others...)(
        [factors, body](int, auto&&... elements) { return body(factors, elements...); });
  } else {
    Several<T, kConv2dTaps> input;
    for (int tap = 0; tap < kConv2dTaps; ++tap)
      input.rows[tap] = x + window.pixel[tap] * g.channels;
    return zip(input, others...)([factors, body](int, Taps<W> taps, auto&&... elements) {
      for (int tap = 0; tap < kConv2dTaps; ++tap) taps.of[tap] *= factors.of[tap];
      return body(taps, elements...);
    });
  }
}

template <class T, bool stem>
void convolve(const Launcher& launch, const ChannelwiseConv2dForward& k) {
  using W = Wide<T>;
  const int channels = k.geometry.channels;
  launch.rows(k.geometry.output_pixels(), channels * kConv2dTaps,
              [=] HEADROOM_DEVICE(const Team& team, int pixel) {
                const auto weights = taps_of<T>(k.weight, channels);
                const auto weigh = [](const Taps<W>& x, const Taps<W>& weight, W sum, T& y) {
                  for (int tap = 0; tap < kConv2dTaps; ++tap) sum += x.of[tap] * weight.of[tap];
                  y = stem ? larger(sum, W{0}) : sum;
                };
                team.for_each(channels, zip_window<T, stem>(k.geometry, k.x.as<T>(), pixel, weigh,
                                                            weights, k.bias.as<T>(),
                                                            out(k.y.row<T>(pixel, channels))));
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
      launch, {1, k.geometry.output_pixels(), channels},
      [=] HEADROOM_DEVICE(int, int pixel) {
        const auto terms = [](const Taps<W>& x, W y, W dy) {
          const W gradient = !stem || y > 0 ? dy : 0;
          TapsAndBias sums;
          for (int tap = 0; tap < kConv2dTaps; ++tap) sums.of[tap] = gradient * x.of[tap];
          sums.of[kConv2dTaps] = gradient;
          return sums;
        };
        const T* incoming = k.dy.row<T>(pixel, channels);
        return zip_window<T, stem>(k.geometry, k.x.as<T>(), pixel, terms,
                                   stem ? k.y.row<T>(pixel, channels) : incoming, incoming);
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

// Along each axis, with i as the input plus the lag, it is under tap i + 1 - 2o of output o, for
// o = i / 2 and, if i is odd, for the next one.
template <class T>
void compute(const Launcher& launch, const DepthwiseConv2dInputGradient& k) {
  using W = Wide<T>;
  const Conv2dGeometry g = k.geometry;
  launch.rows(g.input_frames.rows * g.input_bins, g.channels * 4,
              [=] HEADROOM_DEVICE(const Team& team, int pixel) {
                Ragged::Place place = g.input_frames.place(pixel / g.input_bins);
                place.position += g.lag;
                const int bin = pixel % g.input_bins + g.lag;
                const int last_frame =
                    smaller((place.position + 1) / 2, g.output_frames.length(place.utterance) - 1);
                const int last_bin = smaller((bin + 1) / 2, g.output_bins - 1);
                Several<T, 4> incoming;
                Several<T, 4> weights;
                W present[4];
                for (int n = 0; n < 4; ++n) {
                  const int frame = smaller(place.position / 2 + n / 2, last_frame);
                  const int output_bin = smaller(bin / 2 + n % 2, last_bin);
                  const int tap = (place.position + 1 - 2 * frame) * 3 + bin + 1 - 2 * output_bin;
                  const int64_t row = g.output_frames.offsets[place.utterance] + frame;
                  incoming.rows[n] = k.dy.row<T>(row * g.output_bins + output_bin, g.channels);
                  weights.rows[n] = k.weight.row<T>(tap, g.channels);
                  present[n] = frame == place.position / 2 + n / 2 && output_bin == bin / 2 + n % 2;
                }
                const auto rows = zip(incoming, weights, out(k.dx.row<T>(pixel, g.channels)));
                team.for_each(g.channels,
                              rows([&](int, const Sums<W, 4>& dy, const Sums<W, 4>& weight, T& dx) {
                                W sum = 0;
                                for (int n = 0; n < 4; ++n)
                                  sum += present[n] * dy.of[n] * weight.of[n];
                                dx = sum;
                              }));
              });
}

}  // namespace

HEADROOM_KERNEL(ChannelwiseConv2dForward);
HEADROOM_KERNEL(ChannelwiseConv2dWeightGradient);
HEADROOM_KERNEL(DepthwiseConv2dInputGradient);

}  // namespace headroom::kernels
