#include "kernels/spec_augment.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

struct Mask {
  int first, end;

  HEADROOM_PORTABLE Mask(RandomKey key, int index, float widest, int size) {
    const int width = smaller(static_cast<int>(key.uniform(2 * index) * widest), size);
    first = static_cast<int>(key.below(size - width + 1, 2 * index + 1));
    end = first + width;
  }
  HEADROOM_PORTABLE bool covers(int position) const { return position >= first && position < end; }
};

// Leaves each utterance's mean in its first entry.
void take_means(const Launcher& launch, const SpecAugment& k) {
  using Sum = Sums<float, 1>;
  const Ragged frames = k.frames;
  segment_column_sums<Sum>(
      launch, {frames.utterances, frames.rows / frames.utterances, k.bins},
      [=] HEADROOM_DEVICE(int i) {
        return IndexRange{frames.offsets[i], frames.offsets[i + 1]};
      },
      [=] HEADROOM_DEVICE(int, int row) {
        return [x = k.features + int64_t{row} * k.bins](int bin) { return Sum{{x[bin]}}; };
      },
      [=] HEADROOM_DEVICE(int i, int bin, const Sum& sum) {
        k.means[int64_t{i} * k.bins + bin] = sum.of[0] / static_cast<float>(frames.length(i));
      });
  launch.rows(frames.utterances, k.bins, [=] HEADROOM_DEVICE(const Team& team, int i) {
    float* means = k.means + int64_t{i} * k.bins;
    const float total = team.sum(k.bins, [&](int bin) { return means[bin]; });
    team.once([&] { *means = total / static_cast<float>(k.bins); });
  });
}

template <class T>
void compute(const Launcher& launch, const SpecAugment& k) {
  if (k.masks.fills_with_mean) take_means(launch, k);
  launch.rows(k.frames.rows, k.bins, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Ragged::Place place = k.frames.place(row);
    const RandomKey key = k.utterance_keys[place.utterance].derive(k.site);
    bool silent = false;
    for (int i = 0; i < k.masks.time_masks; ++i) {
      const Mask span(key.derive(0), i, k.masks.time_share * place.length, place.length);
      silent = silent || span.covers(place.position);
    }
    const float* x = k.features + int64_t{row} * k.bins;
    T* y = k.masked.row<T>(row, k.bins);
    const float fill = k.masks.fills_with_mean ? k.means[int64_t{place.utterance} * k.bins] : 0;
    team.for_each(k.bins, [&](int bin) { y[bin] = silent ? fill : x[bin]; });
    team.sync();
    for (int i = 0; i < k.masks.frequency_masks; ++i) {
      const Mask band(key.derive(1), i, k.masks.frequency_width, k.bins);
      team.for_each(band.end - band.first, [&](int bin) { y[band.first + bin] = fill; });
      team.sync();
    }
  });
}

}  // namespace

HEADROOM_KERNEL(SpecAugment);

}  // namespace headroom::kernels
