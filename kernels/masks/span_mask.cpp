#include "kernels/masks/span_mask.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

template <class T>
void compute(const Launcher& launch, const DrawSpans& k) {
  launch.rows(k.rows.utterances, 1, [=] HEADROOM_DEVICE(const Team& team, int utterance) {
    team.once([&] {
      const RandomKey key = k.utterance_keys[utterance].derive(k.site);
      const int size = k.rows.length(utterance) * k.width;
      const int length = k.spans.length;
      const auto drawn = static_cast<int>(k.spans.probability * size / length + key.uniform(size));
      int wanted = smaller(larger(drawn, k.spans.minimum), size / length);
      int32_t* mask = k.mask + int64_t{k.rows.offsets[utterance]} * k.width;
      // Selection sampling makes every set of starts equally likely, and gives them in order.
      for (int i = 0, end = 0; i < size; ++i) {
        if (wanted > 0 && static_cast<int>(key.below(size - length + 1 - i, i)) < wanted) {
          --wanted;
          end = i + length;
        }
        mask[i] = i < end ? 1 : 0;
      }
    });
  });
}

HEADROOM_PORTABLE bool is_masked(const SpanMask& mask, int row) {
  return mask.frame_mask != nullptr && mask.frame_mask[row] != 0;
}

// Whether a channel of this row stays, as a function of the column.
HEADROOM_DEVICE auto kept_channels(const SpanMask& mask, int row) {
  const int32_t* masked = mask.channel_mask;
  if (masked != nullptr) masked += int64_t{mask.frames.owners[row]} * mask.width;
  return [masked](int c) { return masked == nullptr || masked[c] == 0; };
}

template <class T>
void compute(const Launcher& launch, const ApplySpanMask& k) {
  const int width = k.mask.width;
  launch.rows(k.mask.frames.rows, width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* from = is_masked(k.mask, row) ? k.fill.as<T>() : k.x.row<T>(row, width);
    const auto kept = kept_channels(k.mask, row);
    T* y = k.y.row<T>(row, width);
    team.for_each(width, [&](int c) { y[c] = from != nullptr && kept(c) ? Wide<T>{from[c]} : 0; });
  });
}

template <class T>
void compute(const Launcher& launch, const SpanMaskFillGradient& k) {
  using W = Wide<T>;
  using Sum = Sums<W, 1>;
  column_sums<Sum>(
      launch, {1, k.mask.frames.rows, k.mask.width},
      [=] HEADROOM_DEVICE(int, int row) {
        return [dy = k.dy.row<T>(row, k.mask.width), filled = is_masked(k.mask, row),
                kept = kept_channels(k.mask, row)](int c) {
          return Sum{{filled && kept(c) ? W{dy[c]} : 0}};
        };
      },
      [=] HEADROOM_DEVICE(int, int c, const Sum& sum) { k.dfill.as<W>()[c] += sum.of[0]; });
}

}  // namespace

HEADROOM_KERNEL(DrawSpans);
HEADROOM_KERNEL(ApplySpanMask);
HEADROOM_KERNEL(SpanMaskFillGradient);

}  // namespace headroom::kernels
