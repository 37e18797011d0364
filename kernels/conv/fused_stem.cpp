#include "kernels/conv/fused_stem.h"

#include "kernels/conv/conv2d_taps.h"
#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

// The features that one output pixel sees, with zeros past the utterance's edges.
template <class W>
class Patch {
 public:
  template <class T>
  HEADROOM_DEVICE Patch(const Conv2dGeometry& g, const T* x, int output_pixel) {
    const Ragged::Place place = g.output_frames.place(output_pixel / g.output_bins);
    const int frames = g.input_frames.length(place.utterance);
    const int first_frame = 4 * place.position - kSide / 2;
    const int first_bin = 4 * (output_pixel % g.output_bins) - kSide / 2;
    const T* utterance = x + int64_t{g.input_frames.offsets[place.utterance]} * g.input_bins;
    const auto inside = [&](int frame, int bin) {
      return frame >= 0 && frame < frames && bin >= 0 && bin < g.input_bins;
    };
    HEADROOM_UNROLL
    for (int down = 0; down < kSide; ++down) {
      HEADROOM_UNROLL
      for (int across = 0; across < kSide; ++across) {
        const int frame = first_frame + down, bin = first_bin + across;
        features_[down][across] =
            inside(frame, bin) ? W{utterance[int64_t{frame} * g.input_bins + bin]} : W{0};
      }
    }
    // A stem pixel exists if its centre lies inside the input, and is padding otherwise.
    HEADROOM_UNROLL
    for (int pixel = 0; pixel < kConv2dTaps; ++pixel)
      present_[pixel] = inside(first_frame + pixel / 3 * 2 + 1, first_bin + pixel % 3 * 2 + 1);
  }

  // `pixel` numbers the 3 x 3 stem pixels in the order of the depthwise convolution's taps.
  HEADROOM_DEVICE W feature(int pixel, int tap) const {
    return features_[pixel / 3 * 2 + tap / 3][pixel % 3 * 2 + tap % 3];
  }

  HEADROOM_DEVICE W stem(int pixel, const Taps<W>& weight, W bias) const {
    HEADROOM_UNROLL
    for (int tap = 0; tap < kConv2dTaps; ++tap) bias += feature(pixel, tap) * weight.of[tap];
    return present_[pixel] * larger(bias, W{0});
  }

 private:
  static constexpr int kSide = 7;

  W features_[kSide][kSide];
  W present_[kConv2dTaps];
};

template <class T>
void compute(const Launcher& launch, const FusedStemForward& k) {
  using W = Wide<T>;
  const Conv2dGeometry g = k.f.geometry;
  launch.rows(g.output_pixels(), g.channels * kConv2dTaps * kConv2dTaps,
              [=] HEADROOM_DEVICE(const Team& team, int output_pixel) {
                const Patch<W> patch(g, k.f.x.as<T>(), output_pixel);
                const auto weigh = [&](int, const Taps<W>& stem_weight, W stem_bias,
                                       const Taps<W>& weight, W sum, T& y) {
                  HEADROOM_UNROLL
                  for (int pixel = 0; pixel < kConv2dTaps; ++pixel)
                    sum += patch.stem(pixel, stem_weight, stem_bias) * weight.of[pixel];
                  y = sum;
                };
                const auto rows = zip(taps_of<T>(k.f.stem_weight, g.channels),
                                      k.f.stem_bias.as<T>(), taps_of<T>(k.f.weight, g.channels),
                                      k.bias.as<T>(), out(k.y.row<T>(output_pixel, g.channels)));
                team.for_each(g.channels, rows(weigh));
              });
}

// Where each gradient of a channel lies among its sums.
constexpr int kStemWeight = 0, kStemBias = kConv2dTaps, kWeight = kStemBias + 1,
              kBias = kWeight + kConv2dTaps;

// This does not use zip(): a GPU lane has enough registers for the sums of one channel, but not of
// eight.
template <class T>
HEADROOM_DEVICE auto gradient_terms(const FusedStemBackward& k, int output_pixel) {
  using W = Wide<T>;
  const int channels = k.f.geometry.channels;
  return [patch = Patch<W>(k.f.geometry, k.f.x.as<T>(), output_pixel),
          stem_weights = taps_of<T>(k.f.stem_weight, channels), stem_bias = k.f.stem_bias.as<T>(),
          weights = taps_of<T>(k.f.weight, channels),
          incoming = k.dy.row<T>(output_pixel, channels)](int c) {
    const Taps<W> stem_weight = stem_weights[c], weight = weights[c];
    const W dy = incoming[c];
    Sums<W, kBias + 1> sums{};
    HEADROOM_UNROLL
    for (int pixel = 0; pixel < kConv2dTaps; ++pixel) {
      const W stem = patch.stem(pixel, stem_weight, stem_bias[c]);
      const W dstem = stem > 0 ? dy * weight.of[pixel] : 0;
      HEADROOM_UNROLL
      for (int tap = 0; tap < kConv2dTaps; ++tap)
        sums.of[kStemWeight + tap] += dstem * patch.feature(pixel, tap);
      sums.of[kStemBias] += dstem;
      sums.of[kWeight + pixel] = dy * stem;
    }
    sums.of[kBias] = dy;
    return sums;
  };
}

template <class T>
void compute(const Launcher& launch, const FusedStemBackward& k) {
  using W = Wide<T>;
  using Gradients = Sums<W, kBias + 1>;
  column_sums<Gradients>(
      launch, {1, k.f.geometry.output_pixels(), k.f.geometry.channels},
      [=] HEADROOM_DEVICE(int, int output_pixel) { return gradient_terms<T>(k, output_pixel); },
      [=] HEADROOM_DEVICE(int, int c, const Gradients& sums) {
        for (int tap = 0; tap < kConv2dTaps; ++tap) {
          k.dstem_weight.row<W>(c, kConv2dTaps)[tap] += sums.of[kStemWeight + tap];
          k.dweight.row<W>(c, kConv2dTaps)[tap] += sums.of[kWeight + tap];
        }
        k.dstem_bias.as<W>()[c] += sums.of[kStemBias];
        k.dbias.as<W>()[c] += sums.of[kBias];
      });
}

}  // namespace

HEADROOM_KERNEL(FusedStemForward);
HEADROOM_KERNEL(FusedStemBackward);

}  // namespace headroom::kernels
