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

template <class T>
void compute(const Launcher& launch, const Fold& k) {
  const Patches p = k.patches;
  launch.rows(
      k.frames * p.input_bins, p.channels * kSide, [=] HEADROOM_DEVICE(const Team& team, int task) {
        const int row = k.first_frame + task / p.input_bins;
        const int bin = task % p.input_bins;
        const Ragged::Place place = p.input_frames.place(row);
        const int start = p.output_frames.offsets[place.utterance] - p.first_frame;
        const Covering frames(p.time, place.position, -start,
                              smaller(p.frames - start, p.output_frames.length(place.utterance)));
        const Covering bins(p.frequency, bin, 0, p.output_bins);
        T* to = k.image.row<T>(int64_t{row} * p.input_bins + bin, p.channels);
        team.for_each(p.channels, [&](int c) {
          Wide<T> sum = to[c];
          for (int t = frames.first; t < frames.end; ++t) {
            const int down = place.position + p.time.padding - t * p.time.stride;
            for (int f = bins.first; f < bins.end; ++f) {
              const int across = bin + p.frequency.padding - f * p.frequency.stride;
              const int64_t patch = (start + t) * p.output_bins + f;
              sum += p.values.row<T>((patch * kSide + down) * kSide + across, p.channels)[c];
            }
          }
          to[c] = sum;
        });
      });
}

}  // namespace

HEADROOM_KERNEL(Unfold);
HEADROOM_KERNEL(Fold);

}  // namespace headroom::kernels
