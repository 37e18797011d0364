#include "kernels/nn/quantizer.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

// A task is one codebook of one frame.
int tasks(const CodeScores& s) { return s.frames.rows * s.codebooks; }

template <class W, class Score>
HEADROOM_DEVICE W log_sum_exp(const Team& team, int count, const Score& score) {
  const W top = team.max(count, score);
  return top + log_of(team.sum(count, [&](int i) { return exp_of(score(i) - top); }));
}

template <class T>
void compute(const Launcher& launch, const AddGumbelNoise& k) {
  using W = Wide<T>;
  const int width = k.scores.codebooks * k.scores.entries;
  launch.rows(k.scores.frames.rows, width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const RandomKey key = Dropout{k.utterance_keys, k.site}.mask(k.scores.frames, row).key;
    const T* x = k.scores.values.row<T>(row, width);
    T* y = k.noisy.row<T>(row, width);
    team.for_each(width, [&](int c) {
      const W inside = (static_cast<W>(key.bits(c) >> 9) + W{0.5}) * W{0x1p-23};  // Never 0 or 1.
      y[c] = x[c] - log_of(-log_of(inside));
    });
  });
}

template <class T>
void compute(const Launcher& launch, const ChooseCodes& k) {
  using W = Wide<T>;
  const int entries = k.scores.entries;
  launch.rows(tasks(k.scores), entries, [=] HEADROOM_DEVICE(const Team& team, int task) {
    const T* x = k.scores.values.row<T>(task, entries);
    const W top = team.max(entries, [&](int i) -> W { return x[i]; });
    const W rest = team.max(entries, [&](int i) -> W { return W{x[i]} == top ? entries - i : 1; });
    team.once([&] { k.codes[task] = entries - static_cast<int>(rest); });
  });
}

template <class T>
void compute(const Launcher& launch, const CodeWeights& k) {
  using W = Wide<T>;
  const int entries = k.scores.entries;
  launch.rows(tasks(k.scores), entries, [=] HEADROOM_DEVICE(const Team& team, int task) {
    const T* x = k.scores.values.row<T>(task, entries);
    T* y = k.y.row<T>(task, entries);
    if (k.codes != nullptr) {
      // Multiplying by 0 turns a score that is not finite into a NaN, so that it is still detected.
      return team.for_each(entries,
                           [&](int i) { y[i] = W{x[i]} * 0 + (i == k.codes[task] ? 1 : 0); });
    }
    const W scale = W{1} / k.temperatures[k.scores.frames.owners[task / k.scores.codebooks]];
    const W normalizer = log_sum_exp<W>(team, entries, [&](int i) { return scale * x[i]; });
    const auto softmax = [&](int i) { return exp_of(scale * x[i] - normalizer); };
    if (!k.dy) return team.for_each(entries, [&](int i) { y[i] = softmax(i); });
    const T* dy = k.dy.row<T>(task, entries);
    const W expected = team.sum(entries, [&](int i) { return softmax(i) * dy[i]; });
    team.for_each(entries, [&](int i) { y[i] = scale * softmax(i) * (dy[i] - expected); });
  });
}

struct FramesOfGroup {
  const int32_t *frames, *members;

  HEADROOM_PORTABLE IndexRange operator()(int group) const {
    return {frames[members[group]], frames[members[group + 1]]};
  }
};

// Leaves each group's mean softmax in `slopes`.
template <class T>
void average_softmax(const Launcher& launch, const DiversityForward& k) {
  using W = Wide<T>;
  using Pair = Sums<W, 2>;
  const Diversity d = k.diversity;
  const int entries = d.scores.entries;
  const int width = d.scores.codebooks * entries;
  launch.rows(tasks(d.scores), entries, [=] HEADROOM_DEVICE(const Team& team, int task) {
    const T* x = d.scores.values.row<T>(task, entries);
    const W normalizer = log_sum_exp<W>(team, entries, [&](int i) -> W { return x[i]; });
    team.once([&] { d.normalizers.as<W>()[task] = normalizer; });
  });
  segment_column_sums<Pair>(
      launch, {d.groups.utterances, d.scores.frames.rows / d.groups.utterances, width},
      FramesOfGroup{d.scores.frames.offsets, d.groups.offsets},
      [=] HEADROOM_DEVICE(int, int row) {
        return
            [x = d.scores.values.row<T>(row, width), counts = static_cast<W>(d.mask[row]),
             normalizers = d.normalizers.row<W>(row, d.scores.codebooks), size = entries](int c) {
              return Pair{{counts * exp_of(x[c] - normalizers[c / size]), counts}};
            };
      },
      [=] HEADROOM_DEVICE(int group, int c, const Pair& sums) {
        const W count = larger(sums.of[1], W{1});
        d.slopes.row<W>(group, width)[c] = sums.of[0] / count;
        if (c == 0) k.counts.as<W>()[group] = count;
      });
}

template <class T>
void compute(const Launcher& launch, const DiversityForward& k) {
  using W = Wide<T>;
  average_softmax<T>(launch, k);
  const Diversity d = k.diversity;
  const int entries = d.scores.entries;
  const int width = d.scores.codebooks * entries;
  launch.rows(d.groups.utterances, width, [=] HEADROOM_DEVICE(const Team& team, int group) {
    constexpr auto kGuard = static_cast<W>(1e-7);
    W unused = 1;
    for (int codebook = 0; codebook < d.scores.codebooks; ++codebook) {
      W* p = d.slopes.row<W>(group, width) + codebook * entries;
      const W entropy = -team.sum(entries, [&](int i) { return p[i] * log_of(p[i] + kGuard); });
      const W used = exp_of(entropy) / width;
      const W scale = used / k.counts.as<W>()[group];
      team.for_each(
          entries, [&](int i) { p[i] = scale * (log_of(p[i] + kGuard) + p[i] / (p[i] + kGuard)); });
      unused -= used;
    }
    W* members = k.unused.as<W>() + d.groups.offsets[group];
    team.for_each(d.groups.length(group), [&](int i) { members[i] = unused; });
  });
}

template <class T>
void compute(const Launcher& launch, const DiversityBackward& k) {
  using W = Wide<T>;
  const Diversity d = k.diversity;
  const int entries = d.scores.entries;
  const int codebooks = d.scores.codebooks;
  launch.rows(tasks(d.scores), entries, [=] HEADROOM_DEVICE(const Team& team, int task) {
    T* dx = k.dscores.row<T>(task, entries);
    if (d.mask[task / codebooks] == 0) return team.for_each(entries, [&](int i) { dx[i] = 0; });
    const int group = d.groups.owners[d.scores.frames.owners[task / codebooks]];
    const W* members = k.dunused.as<W>() + d.groups.offsets[group];
    const W weight = team.sum(d.groups.length(group), [&](int i) { return members[i]; });
    const T* x = d.scores.values.row<T>(task, entries);
    const W* slope = d.slopes.row<W>(group * codebooks + task % codebooks, entries);
    const auto softmax = [&](int i) { return exp_of(x[i] - d.normalizers.as<W>()[task]); };
    const W expected = team.sum(entries, [&](int i) { return softmax(i) * slope[i]; });
    team.for_each(entries, [&](int i) { dx[i] = weight * softmax(i) * (slope[i] - expected); });
  });
}

}  // namespace

HEADROOM_KERNEL(AddGumbelNoise);
HEADROOM_KERNEL(ChooseCodes);
HEADROOM_KERNEL(CodeWeights);
HEADROOM_KERNEL(DiversityForward);
HEADROOM_KERNEL(DiversityBackward);

}  // namespace headroom::kernels
