#include "kernels/conv/conv7x7.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

constexpr int kSide = kConv7x7Side, kReach = kSide / 2;

// The pixels under one row of taps. A tap in the padding points at the middle one and is not
// `present`, so that loops over channels need no branch.
template <class T>
struct TapRow {
  const T* pixels[kSide];
  Wide<T> present[kSide];

  HEADROOM_DEVICE TapRow(const Image& image, Pointer x, int middle, bool exists) {
    const int bin = middle % image.bins;
    for (int tap = 0; tap < kSide; ++tap) {
      const int across = tap - kReach;
      const bool inside = exists && bin + across >= 0 && bin + across < image.bins;
      pixels[tap] = x.row<T>(inside ? middle + across : middle, image.channels);
      present[tap] = inside ? 1 : 0;
    }
  }
  HEADROOM_DEVICE Wide<T> operator()(int tap, int c) const { return present[tap] * pixels[tap][c]; }
};

template <class T>
void compute(const Launcher& launch, const Conv7x7& k) {
  using W = Wide<T>;
  using Sum = Sums<W, 1>;
  const Image image = k.image;
  const int next_tap = k.reversed ? -image.channels : image.channels;
  launch.rows(image.frames.rows * image.bins, image.channels * kSide * kSide,
              [=] HEADROOM_DEVICE(const Team& team, int pixel) {
                const Ragged::Place place = image.frames.place(pixel / image.bins);
                const T* centre = k.weight.row<T>(kSide * kSide / 2, image.channels);
                const auto terms = [&](int down) {
                  return [x = TapRow<T>(image, k.x, pixel + down * image.bins, true), next_tap,
                          weight = centre + (down * kSide - kReach) * next_tap](int c) {
                    W sum = 0;
                    for (int tap = 0; tap < kSide; ++tap)
                      sum += x(tap, c) * weight[tap * next_tap + c];
                    return Sum{{sum}};
                  };
                };
                const T* bias = k.bias.as<T>();
                T* y = k.y.row<T>(pixel, image.channels);
                team.sum_columns({0, image.channels},
                                 {-smaller(int{kReach}, place.position),
                                  smaller(kReach + 1, place.length - place.position)},
                                 terms, [&](int c, const Sum& sum) {
                                   y[c] = bias != nullptr ? sum.of[0] + bias[c] : sum.of[0];
                                 });
              });
}

template <class T>
void compute(const Launcher& launch, const Conv7x7WeightGradient& k) {
  using W = Wide<T>;
  using ByTap = Sums<W, kSide>;
  const Image image = k.image;
  column_sums<ByTap>(
      launch, {kSide, image.frames.rows * image.bins, image.channels},
      [=] HEADROOM_DEVICE(int tap_row, int pixel) {
        const Ragged::Place place = image.frames.place(pixel / image.bins);
        const int down = tap_row - kReach;
        const bool exists = place.position + down >= 0 && place.position + down < place.length;
        return [x = TapRow<T>(image, k.x, exists ? pixel + down * image.bins : pixel, exists),
                dy = k.dy.row<T>(pixel, image.channels)](int c) {
          ByTap sums;
          for (int tap = 0; tap < kSide; ++tap) sums.of[tap] = x(tap, c) * dy[c];
          return sums;
        };
      },
      [=] HEADROOM_DEVICE(int tap_row, int c, const ByTap& sums) {
        W* dweight = k.dweight.row<W>(c * kSide + tap_row, kSide);
        for (int tap = 0; tap < kSide; ++tap) dweight[tap] += sums.of[tap];
      });
}

}  // namespace

HEADROOM_KERNEL(Conv7x7);
HEADROOM_KERNEL(Conv7x7WeightGradient);

}  // namespace headroom::kernels
