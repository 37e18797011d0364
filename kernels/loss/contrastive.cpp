#include "kernels/loss/contrastive.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

template <class T>
void compute(const Launcher& launch, const DrawNegatives& k) {
  launch.rows(k.frames.utterances, 1, [=] HEADROOM_DEVICE(const Team& team, int utterance) {
    team.once([&] {
      const int first = k.frames.offsets[utterance];
      int total = 0;
      for (int i = 0; i < k.frames.length(utterance); ++i) {
        k.ranks[first + i] = total;
        if (k.mask[first + i] != 0) k.positions[first + total++] = i;
      }
      k.totals[utterance] = total;
    });
  });
  launch.rows(k.frames.rows, k.count, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Ragged::Place place = k.frames.place(row);
    const int others = k.totals[place.utterance] - 1;
    int32_t* negatives = k.negatives + int64_t{row} * k.count;
    if (k.mask[row] == 0 || others == 0) {
      return team.for_each(k.count, [&](int n) { negatives[n] = place.position; });
    }
    const RandomKey key = k.utterance_keys[place.utterance].derive(k.site).derive(place.position);
    const int32_t* positions = k.positions + (row - place.position);
    team.for_each(k.count, [&](int n) {
      const auto rank = static_cast<int>(key.below(others, n));
      negatives[n] = positions[rank < k.ranks[row] ? rank : rank + 1];
    });
  });
}

template <class T>
void compute(const Launcher& launch, const UnitRows& k) {
  using W = Wide<T>;
  launch.rows(k.rows, k.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* x = k.x.row<T>(row, k.width);
    const W squares = team.sum(k.width, [&](int c) { return W{x[c]} * x[c]; });
    const W scale = 1 / larger(sqrt_of(squares), static_cast<W>(1e-8));
    if (!k.dy) {
      W* y = k.y.row<W>(row, k.width);
      return team.for_each(k.width, [&](int c) { y[c] = x[c] * scale; });
    }
    const W* dy = k.dy.row<W>(row, k.width);
    const W along = team.sum(k.width, [&](int c) { return dy[c] * x[c] * scale; });
    T* dx = k.y.row<T>(row, k.width);
    team.for_each(k.width, [&](int c) { dx[c] = scale * (dy[c] - along * x[c] * scale); });
  });
}

// The targets that a frame must choose among: its own first, and then its negatives.
struct Candidates {
  int count;
  int own, first;  // The rows of the frame, and of its utterance's start.
  const int32_t* negatives;

  HEADROOM_PORTABLE Candidates(const Contrast& c, int row)
      : count(1 + c.negative_count),
        own(row),
        first(c.frames.offsets[c.frames.owners[row]]),
        negatives(c.negatives + int64_t{row} * c.negative_count) {}
  HEADROOM_PORTABLE int row(int n) const { return n == 0 ? own : first + negatives[n - 1]; }
};

HEADROOM_PORTABLE bool same_codes(const Contrast& c, int64_t a, int64_t b) {
  for (int i = 0; i < c.codebooks; ++i) {
    if (c.codes[a * c.codebooks + i] != c.codes[b * c.codebooks + i]) return false;
  }
  return true;
}

HEADROOM_PORTABLE bool is_first_of_its_codes(const Contrast& c, const Candidates& all, int n) {
  for (int before = 0; before < n; ++before) {
    if (same_codes(c, all.row(before), all.row(n))) return false;
  }
  return true;
}

template <class T>
void compute(const Launcher& launch, const ContrastForward& k) {
  using W = Wide<T>;
  const Contrast c = k.contrast;
  const int64_t work = int64_t{c.width} * c.negative_count;
  launch.rows(c.frames.rows, work, [=] HEADROOM_DEVICE(const Team& team, int row) {
    W* outcome = k.outcomes.row<W>(row, 3);
    if (c.mask[row] == 0) return team.for_each(3, [&](int i) { outcome[i] = 0; });
    const Candidates all(c, row);
    const W* prediction = c.predictions.row<W>(row, c.width);
    W* logits = c.softmax.row<W>(row, all.count);
    W own = 0, rival = kImpossible;
    for (int n = 0; n < all.count; ++n) {
      W logit = kImpossible;
      if (n == 0 || !same_codes(c, row, all.row(n))) {
        const W* target = c.targets.row<W>(all.row(n), c.width);
        logit = team.sum(c.width, [&](int i) { return prediction[i] * target[i]; }) / c.temperature;
      }
      if (n == 0) own = logit;
      if (n > 0) rival = larger(rival, logit);
      team.once([&] { logits[n] = logit; });
    }
    team.sync();
    const W top = larger(own, rival);
    const W total = team.sum(all.count, [&](int n) { return logits[n] = exp_of(logits[n] - top); });
    team.for_each(all.count, [&](int n) { logits[n] /= total; });
    const W distinct =
        team.sum(all.count, [&](int n) -> W { return is_first_of_its_codes(c, all, n) ? 1 : 0; });
    team.once([&] {
      outcome[0] = top + log_of(total) - own;
      outcome[1] = own > rival ? 1 : 0;
      outcome[2] = 1 / distinct;
    });
  });
  launch.rows(c.frames.utterances, 1, [=] HEADROOM_DEVICE(const Team& team, int utterance) {
    const int first = c.frames.offsets[utterance];
    const int length = c.frames.length(utterance);
    const W masked = team.sum(length, [&](int i) -> W { return c.mask[first + i]; });
    team.once([&] { k.tallies.row<W>(utterance, 3)[0] = masked; });
    for (int n = 0; n < 3; ++n) {
      const W sum = team.sum(length, [&](int i) { return k.outcomes.row<W>(first + i, 3)[n]; });
      team.once([&] {
        (n == 0 ? k.losses.as<W>()[utterance] : k.tallies.row<W>(utterance, 3)[n]) = sum;
      });
    }
  });
}

// Each team owns one frame, and searches for the frames that drew it as a negative. That avoids
// atomics, so the order of the sum is fixed.
template <class T>
void compute(const Launcher& launch, const ContrastBackward& k) {
  using W = Wide<T>;
  const Contrast c = k.contrast;
  const int64_t work = int64_t{c.width} * c.negative_count;
  launch.rows(c.frames.rows, work, [=] HEADROOM_DEVICE(const Team& team, int row) {
    W* dprediction = k.dpredictions.row<W>(row, c.width);
    W* dtarget = k.dtargets.row<W>(row, c.width);
    team.for_each(c.width, [&](int i) { dprediction[i] = dtarget[i] = 0; });
    if (c.mask[row] == 0) return;
    const Ragged::Place place = c.frames.place(row);
    const W scale = k.dlosses.as<W>()[place.utterance] / c.temperature;
    const auto add = [&](W* to, W weight, Pointer from, int from_row) {
      if (weight == 0) return;
      const W* vector = from.row<W>(from_row, c.width);
      team.for_each(c.width, [&](int i) { to[i] += scale * weight * vector[i]; });
    };
    const Candidates all(c, row);
    const W* softmax = c.softmax.row<W>(row, all.count);
    add(dprediction, softmax[0] - 1, c.targets, row);
    add(dtarget, softmax[0] - 1, c.predictions, row);
    for (int n = 1; n < all.count; ++n) add(dprediction, softmax[n], c.targets, all.row(n));
    for (int other = all.first; other < all.first + place.length; ++other) {
      if (c.mask[other] == 0) continue;
      const int32_t* drawn = c.negatives + int64_t{other} * c.negative_count;
      const W* shares = c.softmax.row<W>(other, all.count) + 1;
      const W weight = team.sum(c.negative_count, [&](int n) {
        const W share = shares[n];
        return drawn[n] == place.position ? share : 0;
      });
      add(dtarget, weight, c.predictions, other);
    }
  });
}

template <class T>
void compute(const Launcher& launch, const TimesMaskedFrames& k) {
  using W = Wide<T>;
  launch.rows(k.frames.utterances, 1, [=] HEADROOM_DEVICE(const Team& team, int utterance) {
    const int32_t* mask = k.mask + k.frames.offsets[utterance];
    const W count = team.sum(k.frames.length(utterance), [&](int i) -> W { return mask[i]; });
    team.once([&] { k.y.as<W>()[utterance] = count * k.x.as<W>()[utterance]; });
  });
}

template <class T>
void compute(const Launcher& launch, const MeanSquareForward& k) {
  using W = Wide<T>;
  launch.rows(k.frames.utterances, k.width, [=] HEADROOM_DEVICE(const Team& team, int utterance) {
    const int length = k.frames.length(utterance);
    W total = 0;
    for (int i = 0; i < length; ++i) {
      const T* x = k.x.row<T>(k.frames.offsets[utterance] + i, k.width);
      total += team.sum(k.width, [&](int c) { return W{x[c]} * x[c]; });
    }
    team.once([&] { k.means.as<W>()[utterance] = total / length / k.width; });
  });
}

template <class T>
void compute(const Launcher& launch, const MeanSquareBackward& k) {
  using W = Wide<T>;
  launch.rows(k.frames.rows, k.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Ragged::Place place = k.frames.place(row);
    const W scale = 2 * k.dmeans.as<W>()[place.utterance] / place.length / k.width;
    const T* x = k.x.row<T>(row, k.width);
    T* dx = k.dx.row<T>(row, k.width);
    team.for_each(k.width, [&](int c) { dx[c] = scale * x[c]; });
  });
}

}  // namespace

HEADROOM_KERNEL(DrawNegatives);
HEADROOM_KERNEL(UnitRows);
HEADROOM_KERNEL(ContrastForward);
HEADROOM_KERNEL(ContrastBackward);
HEADROOM_KERNEL(TimesMaskedFrames);
HEADROOM_KERNEL(MeanSquareForward);
HEADROOM_KERNEL(MeanSquareBackward);

}  // namespace headroom::kernels
