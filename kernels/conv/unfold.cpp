#include "kernels/conv/unfold.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

constexpr int kSide = 3;

// The three pixels of a patch's row are contiguous in the image too, so they are copied as one run.
template <class T>
void compute(const Launcher& launch, const Unfold& k) {
  const Patches p = k.patches;
  const int run = kSide * p.channels;
  const int frame_size = p.input_bins * p.channels;
  launch.rows(
      p.frames * kSide, p.output_bins * run, [=] HEADROOM_DEVICE(const Team& team, int task) {
        const Ragged::Place place = p.output_frames.place(p.first_frame + task / kSide);
        const int frame = place.position * p.time.stride - p.time.padding + task % kSide;
        const bool exists = frame >= 0 && frame < p.input_frames.length(place.utterance);
        const T* from = k.image.row<T>(
            p.input_frames.offsets[place.utterance] + (exists ? frame : 0), frame_size);
        for (int bin = 0; bin < p.output_bins; ++bin) {
          T* to = p.values.row<T>((task / kSide * p.output_bins + bin) * kSide + task % kSide, run);
          const int start = (bin * p.frequency.stride - p.frequency.padding) * p.channels;
          if (exists && start >= 0 && start + run <= frame_size) {
            team.for_each(run, [&](int i) { to[i] = from[start + i]; });
          } else {
            team.for_each(run, [&](int i) {
              to[i] =
                  exists && start + i >= 0 && start + i < frame_size ? from[start + i] : T(0.0F);
            });
          }
        }
      });
}

// The outputs, from `first` to before `end`, that have input `index` under one of their taps.
struct Covering {
  int first, end;

  HEADROOM_PORTABLE Covering(Stepping stepping, int index, int least, int limit)
      : first(larger(least, ceil_div(larger(index + stepping.padding - 2, 0), stepping.stride))),
        end(smaller(limit, (index + stepping.padding) / stepping.stride + 1)) {}
};

// Adds to `count` channels of a pixel the patches that cover it. `start` is the first output frame
// of its utterance among the patches.
template <class T, int count>
HEADROOM_DEVICE void fold_channels(const Patches& p, Covering frames, int start, int frame, int bin,
                                   int channel, T* to) {
  const Covering bins(p.frequency, bin, 0, p.output_bins);
  Wide<T> sums[count];
  for (int c = 0; c < count; ++c) sums[c] = to[c];
  for (int t = frames.first; t < frames.end; ++t) {
    const int down = frame + p.time.padding - t * p.time.stride;
    for (int f = bins.first; f < bins.end; ++f) {
      const int across = bin + p.frequency.padding - f * p.frequency.stride;
      const int64_t patch = (start + t) * p.output_bins + f;
      const T* from =
          p.values.row<T>((patch * kSide + down) * kSide + across, p.channels) + channel;
      for (int c = 0; c < count; ++c) sums[c] += from[c];
    }
  }
  for (int c = 0; c < count; ++c) to[c] = sums[c];
}

// A lane takes several channels, because finding the patches costs more than adding one of them.
template <class T, int count>
void fold(const Launcher& launch, const Fold& k) {
  const Patches p = k.patches;
  const int frame_size = p.input_bins * p.channels, parts = p.channels / count;
  launch.rows(k.frames, frame_size * kSide, [=] HEADROOM_DEVICE(const Team& team, int task) {
    const int row = k.first_frame + task;
    const Ragged::Place place = p.input_frames.place(row);
    const int start = p.output_frames.offsets[place.utterance] - p.first_frame;
    const Covering frames(p.time, place.position, -start,
                          smaller(p.frames - start, p.output_frames.length(place.utterance)));
    team.for_each(p.input_bins * parts, [&](int i) {
      fold_channels<T, count>(p, frames, start, place.position, i / parts, i % parts * count,
                              k.image.row<T>(row, frame_size) + i * count);
    });
  });
}

template <class T>
void compute(const Launcher& launch, const Fold& k) {
  k.patches.channels % 8 == 0 ? fold<T, 8>(launch, k) : fold<T, 1>(launch, k);
}

}  // namespace

HEADROOM_KERNEL(Unfold);
HEADROOM_KERNEL(Fold);

}  // namespace headroom::kernels
