#include "kernels/loss/consistency.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

// One frame's distribution over the outputs.
template <class T>
struct LogProbabilities {
  const T* logits;
  Wide<T> normalizer;

  HEADROOM_DEVICE LogProbabilities(const Consistency& views, int frame)
      : logits(views.logits.row<T>(frame, views.outputs)),
        normalizer(views.normalizers.as<Wide<T>>()[frame]) {}
  HEADROOM_DEVICE Wide<T> operator()(int output) const { return logits[output] - normalizer; }
};

template <class T>
void compute(const Launcher& launch, const ConsistencyForward& k) {
  using W = Wide<T>;
  const Consistency views = k.consistency;
  const Ragged frames = views.frames;
  launch.rows(frames.rows, views.outputs, [=] HEADROOM_DEVICE(const Team& team, int frame) {
    const T* z = views.logits.row<T>(frame, views.outputs);
    const W top = team.max(views.outputs, [&](int c) -> W { return z[c]; });
    const W total = team.sum(views.outputs, [&](int c) { return exp_of(z[c] - top); });
    team.once([&] { views.normalizers.as<W>()[frame] = top + log_of(total); });
  });
  launch.rows(frames.rows, views.outputs, [=] HEADROOM_DEVICE(const Team& team, int frame) {
    const LogProbabilities<T> own(views, frame), target(views, views.twin(frame));
    const W divergence =
        team.sum(views.outputs, [&](int c) { return exp_of(target(c)) * (target(c) - own(c)); });
    team.once([&] { k.divergences.as<W>()[frame] = divergence; });
  });
  launch.rows(frames.utterances, frames.rows / frames.utterances,
              [=] HEADROOM_DEVICE(const Team& team, int utterance) {
                const W* divergences = k.divergences.as<W>() + frames.offsets[utterance];
                const W total =
                    team.sum(frames.length(utterance), [&](int t) { return divergences[t]; });
                team.once([&] { k.losses.as<W>()[utterance] = total; });
              });
}

template <class T>
void compute(const Launcher& launch, const ConsistencyBackward& k) {
  using W = Wide<T>;
  const Consistency views = k.consistency;
  launch.rows(views.frames.rows, views.outputs, [=] HEADROOM_DEVICE(const Team& team, int frame) {
    const LogProbabilities<T> own(views, frame), target(views, views.twin(frame));
    const W weight = k.dlosses.as<W>()[views.frames.owners[frame]];
    T* dz = k.dlogits.row<T>(frame, views.outputs);
    team.for_each(views.outputs, [&](int c) {
      const W before = k.accumulate ? W{dz[c]} : W{0};
      dz[c] = before + weight * (exp_of(own(c)) - exp_of(target(c)));
    });
  });
}

}  // namespace

HEADROOM_KERNEL(ConsistencyForward);
HEADROOM_KERNEL(ConsistencyBackward);

}  // namespace headroom::kernels
