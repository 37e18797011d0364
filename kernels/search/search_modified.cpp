#include "kernels/search/search_steps.h"

namespace headroom::kernels {
namespace {

template <class T>
struct FrameStep {
  const Beam& beam;
  const ModifiedStep& k;

  // A candidate is a slot, with the blank or one of its best labels.
  HEADROOM_DEVICE int choices() const { return k.search.ranked.best_count + 1; }
  HEADROOM_DEVICE const Hypothesis& source(int candidate) const {
    return beam.slots[candidate / choices()];
  }
  HEADROOM_DEVICE int token(int candidate) const {
    const LogitRow<T> row(k.search.ranked, source(candidate).row);
    return candidate % choices() == 0 ? row.blank : row.best[candidate % choices() - 1];
  }
  HEADROOM_DEVICE double score(int candidate) const {
    const Hypothesis& from = source(candidate);
    if (!is_live(from) || token(candidate) < 0) return kImpossible;
    return from.score + LogitRow<T>(k.search.ranked, from.row).token(token(candidate));
  }

  HEADROOM_DEVICE bool emits(int label) const {
    return label != k.search.ranked.blank && label != k.unknown;
  }
  HEADROOM_DEVICE Prefix prefix(int candidate) const {
    const Prefix& from = source(candidate).prefix;
    return emits(token(candidate)) ? beam.extended(from, token(candidate)) : from;
  }

  HEADROOM_DEVICE void choose(const Team& team) const {
    team.for_each(beam.candidates, [&](int c) {
      const double own = score(c);
      beam.scores[c] = own > kImpossible ? own + prefix(c).guided.bias : own;
    });
    for (int slot = 0; slot < beam.size; ++slot) {
      const int best = arg_max(team, beam.candidates, [&](int c) { return beam.scores[c]; });
      team.once([&] { beam.chosen[slot] = best; });
      team.for_each(beam.candidates,
                    [&](int c) { beam.scores[c] = c == best ? kImpossible : beam.scores[c]; });
    }
    team.sync();
  }

  // Puts the chosen candidates into `next`, merging those with equal labels, and returns how many
  // remain.
  HEADROOM_DEVICE int merge() const {
    int kept = 0;
    for (int slot = 0; slot < beam.size && beam.chosen[slot] >= 0; ++slot) {
      const int candidate = beam.chosen[slot];
      const int label = token(candidate);
      Hypothesis h = source(candidate);
      const int frame = h.frame++;
      h.score = score(candidate);
      h.emitted = emits(label);
      h.prefix = prefix(candidate);
      h.previous_cell = h.cell;
      h.due = h.frame < beam.frames;
      int same = 0;
      while (same < kept && beam.next[same].prefix.hash != h.prefix.hash) ++same;
      if (same == kept) {
        if (h.emitted) {
          beam.record(h, frame, kept, frame, frame + 1,
                      LogitRow<T>(k.search.ranked, h.row).probability(label));
        }
        beam.next[kept++] = h;
      } else {
        LogSum<Wide<T>> both;
        both.add(beam.next[same].score);
        both.add(h.score);
        beam.next[same].score = both.value();
      }
    }
    return kept;
  }

  HEADROOM_DEVICE double per_label(const Hypothesis& h) const {
    return beam.final_score(h) / (h.prefix.length + k.context);
  }

  HEADROOM_DEVICE void settle(int utterance) const {
    const int kept = merge();
    for (int slot = 0; slot < beam.size; ++slot)
      beam.slots[slot] = slot < kept ? beam.next[slot] : empty_slot();
    if (beam.slots[0].due) return beam.assign_cells(utterance);
    for (int slot = 1; slot < kept; ++slot) {
      if (per_label(beam.slots[slot]) > per_label(beam.slots[0])) beam.slots[0] = beam.slots[slot];
      beam.slots[slot] = empty_slot();
    }
  }
};

template <class T>
void compute(const Launcher& launch, const ModifiedStep& k) {
  const int64_t work = int64_t{k.search.candidates} * k.search.beam;
  launch.rows(k.search.frames.utterances, work,
              [=] HEADROOM_DEVICE(const Team& team, int utterance) {
                const Beam beam(k.search, utterance);
                if (!beam.slots[0].due) return;
                const FrameStep<T> step{beam, k};
                step.choose(team);
                team.once([&] { step.settle(utterance); });
              });
}

}  // namespace

HEADROOM_KERNEL(ModifiedStep);

}  // namespace headroom::kernels
