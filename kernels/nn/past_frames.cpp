#include "kernels/nn/past_frames.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

template <class T>
HEADROOM_DEVICE void copy_frame(const Team& team, const T* from, T* to, int width) {
  team.for_each(width, [&](int c) { to[c] = from[c]; });
}

// The cached frame that lies `back` frames before the stream's next one.
template <class T>
HEADROOM_DEVICE T* cached(const FrameCache& cache, int stream, int back) {
  return cache.values.row<T>((stream + int64_t{1}) * cache.frames - back, cache.width);
}

template <class T>
void compute(const Launcher& launch, const JoinPastFrames& k) {
  launch.rows(k.joined.rows, k.cache.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Ragged::Place place = k.joined.place(row);
    const int in_chunk = place.position - place.length + k.chunk.length(place.utterance);
    const T* from = in_chunk < 0
                        ? cached<T>(k.cache, place.utterance, -in_chunk)
                        : k.x.row<T>(k.chunk.offsets[place.utterance] + in_chunk, k.x_stride);
    copy_frame(team, from, k.y.row<T>(row, k.cache.width), k.cache.width);
  });
}

template <class T>
void compute(const Launcher& launch, const KeepPastFrames& k) {
  launch.rows(k.joined.rows, k.cache.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Ragged::Place place = k.joined.place(row);
    const int back = place.length - place.position;
    if (back > k.cache.frames) return;
    copy_frame(team, k.y.row<T>(row, k.cache.width), cached<T>(k.cache, place.utterance, back),
               k.cache.width);
  });
}

template <class T>
void compute(const Launcher& launch, const ExcerptFrames& k) {
  launch.rows(k.to.rows, k.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Ragged::Place place = k.to.place(row);
    const int source = k.from.offsets[place.utterance] + k.skipped + place.position;
    copy_frame(team, k.x.row<T>(source, k.width), k.y.row<T>(row, k.width), k.width);
  });
}

}  // namespace

HEADROOM_KERNEL(JoinPastFrames);
HEADROOM_KERNEL(KeepPastFrames);
HEADROOM_KERNEL(ExcerptFrames);

}  // namespace headroom::kernels
