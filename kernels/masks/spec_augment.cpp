#include "kernels/masks/spec_augment.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

// Each kind of random draw derives its own key from the utterance's key.
enum Purpose { kSpans, kBands, kChoice, kRectangles, kWarp };

HEADROOM_PORTABLE bool is_chosen(RandomKey key, const SpecAugmentMasks& masks) {
  return key.derive(kChoice).uniform(0) < masks.probability;
}

struct Mask {
  int first, end;

  HEADROOM_PORTABLE bool covers(int position) const { return position >= first && position < end; }
};

HEADROOM_PORTABLE Mask draw_mask(RandomKey key, int index, float widest, int size) {
  const int width = smaller(static_cast<int>(key.uniform(2 * index) * widest), size);
  const int first = static_cast<int>(key.below(size - width + 1, 2 * index + 1));
  return {first, first + width};
}

// Draws one side of a rectangle. As in NeMo, it starts only where the longest side would fit.
HEADROOM_PORTABLE Mask draw_side(RandomKey key, int index, int longest, int size) {
  const int first = static_cast<int>(key.below(larger(size - longest, 0) + 1, 2 * index));
  return {first, smaller(first + static_cast<int>(key.below(longest + 1, 2 * index + 1)), size)};
}

HEADROOM_PORTABLE bool is_in_span(RandomKey key, const SpecAugmentMasks& masks,
                                  Ragged::Place place) {
  int count = masks.time_masks;
  float widest = masks.time_share * place.length;
  if (masks.time_total_share > 0) {
    const int total = static_cast<int>(masks.time_total_share * place.length);
    count = smaller(count, (total + masks.time_frames - 1) / masks.time_frames);
    widest = smaller(masks.time_frames, total / larger(count, 1));
  }
  for (int i = 0; i < count; ++i) {
    if (draw_mask(key, i, widest, place.length).covers(place.position)) return true;
  }
  return false;
}

// The frames of an utterance whose weighted sum is one frame of the result.
struct Blend {
  static constexpr int kTaps = 4;
  int frames[kTaps];
  float weights[kTaps];

  HEADROOM_DEVICE float of(const float* column, int64_t stride) const {
    if (weights[1] == 1) return column[frames[1] * stride];
    float sum = 0;
    HEADROOM_UNROLL
    for (int i = 0; i < kTaps; ++i) sum += weights[i] * column[frames[i] * stride];
    return sum;
  }
};

// Keys' cubic convolution, with the a = -0.75 of PyTorch's bicubic interpolation.
HEADROOM_PORTABLE float cubic(float distance) {
  const float d = fabsf(distance);
  return d <= 1 ? (1.25F * d - 2.25F) * d * d + 1 : ((-0.75F * d + 3.75F) * d - 6) * d + 3;
}

// Frame `position` of the `count` frames that `source` is stretched to.
HEADROOM_DEVICE Blend stretch(IndexRange source, int count, int position) {
  // The output frame's centre lies `offset / unit` frames after the centre of frame source.first -
  // 1.
  const int64_t unit = 2 * int64_t{count};
  const int64_t offset = (2 * int64_t{position} + 1) * (source.end - source.first) + count;
  const int before = source.first - 1 + static_cast<int>(offset / unit);
  const float fraction = static_cast<float>(offset % unit) / static_cast<float>(unit);
  Blend blend{};
  HEADROOM_UNROLL
  for (int i = 0; i < Blend::kTaps; ++i) {
    blend.frames[i] = smaller(larger(before + i - 1, source.first), source.end - 1);
    blend.weights[i] = cubic(fraction - static_cast<float>(i - 1));
  }
  return blend;
}

// The time warp. An utterance that is too short for any frame to move `reach` frames both ways is
// left unchanged.
HEADROOM_DEVICE Blend warp(RandomKey utterance, int reach, Ragged::Place place) {
  const int choices = place.length - 2 * reach - 1;
  if (reach == 0 || choices <= 0) return {{0, place.position}, {0, 1}};
  const RandomKey key = utterance.derive(kWarp);
  const int from = reach + 1 + static_cast<int>(key.below(choices, 0));
  const int to = from - reach + static_cast<int>(key.below(2 * reach + 1, 1));
  return place.position < to
             ? stretch({0, from}, to, place.position)
             : stretch({from, place.length}, place.length - to, place.position - to);
}

// Leaves each utterance's overall mean in the first entry of its row of `means`.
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
    const SpecAugmentMasks& masks = k.masks;
    const RandomKey first_view =
        k.utterance_keys[place.utterance / k.views * k.views].derive(k.site);
    const Blend blend = warp(first_view, is_chosen(first_view, masks) ? masks.time_warp : 0, place);
    const float* x = k.features + int64_t{row - place.position} * k.bins;
    T* y = k.masked.row<T>(row, k.bins);
    team.for_each(k.bins, [&](int bin) { y[bin] = blend.of(x + bin, k.bins); });

    const RandomKey key = k.utterance_keys[place.utterance].derive(k.site);
    if (!is_chosen(key, masks)) return;
    const float fill = masks.fills_with_mean ? k.means[int64_t{place.utterance} * k.bins] : 0;
    const auto cover = [&](Mask bins) {
      team.sync();
      team.for_each(bins.end - bins.first, [&](int bin) { y[bins.first + bin] = fill; });
    };
    if (is_in_span(key.derive(kSpans), masks, place)) return cover({0, k.bins});
    for (int i = 0; i < masks.frequency_masks; ++i)
      cover(draw_mask(key.derive(kBands), i, masks.frequency_width, k.bins));
    for (int i = 0; i < masks.rect_masks; ++i) {
      if (draw_side(key.derive(kRectangles), 2 * i, masks.rect_time, place.length)
              .covers(place.position))
        cover(draw_side(key.derive(kRectangles), 2 * i + 1, masks.rect_freq, k.bins));
    }
  });
}

}  // namespace

HEADROOM_KERNEL(SpecAugment);

}  // namespace headroom::kernels
