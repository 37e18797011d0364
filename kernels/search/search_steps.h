#pragma once

#include "kernels/launch/target.h"
#include "kernels/search/search.h"

// What the bodies of the search kernels share.
namespace headroom::kernels {

// Returns the index of the first largest term, or -1 if none is above minus infinity. It is also a
// barrier for the team.
template <class Term>
HEADROOM_DEVICE int arg_max(const Team& team, int count, const Term& term) {
  const auto top = team.max(count, term);
  if (!(top > kImpossible)) return -1;
  const float none = -static_cast<float>(count);
  const float first =
      team.max(count, [&](int i) { return term(i) == top ? -static_cast<float>(i) : none; });
  return first > none ? static_cast<int>(-first) : -1;
}

template <class T>
struct LogitRow {
  const T* logits;
  const Wide<T>* normalizers;
  const int32_t* best;
  int tokens, blank;

  HEADROOM_PORTABLE LogitRow(const RankedLogits& ranked, int64_t row)
      : logits(ranked.logits.row<T>(row, ranked.stride)),
        normalizers(ranked.normalizers.row<Wide<T>>(row, 2)),
        best(ranked.best + row * ranked.best_count),
        tokens(ranked.tokens),
        blank(ranked.blank) {}

  // Log-probabilities.
  HEADROOM_PORTABLE double token(int id) const { return logits[id] - normalizers[0]; }
  HEADROOM_PORTABLE double duration(int index) const {
    return logits[tokens + index] - normalizers[1];
  }

  HEADROOM_PORTABLE float probability(int id) const {
    return exp_of(static_cast<float>(token(id)));
  }

  // A tie goes to the lowest id.
  HEADROOM_PORTABLE int likeliest_token() const {
    if (best[0] < 0) return blank;
    const Wide<T> lead = logits[best[0]] - logits[blank];
    return lead > 0 || (lead == 0 && best[0] < blank) ? best[0] : blank;
  }
};

HEADROOM_PORTABLE bool is_parent(const Prefix& parent, const Prefix& child) {
  return child.length > 0 && child.parent_hash == parent.hash;
}

HEADROOM_PORTABLE bool is_live(const Hypothesis& h) { return h.score > kImpossible; }

HEADROOM_PORTABLE Hypothesis empty_slot() { return {kImpossible}; }

// One utterance's part of a search.
struct Beam {
  int size, frames, first_row;
  Hypothesis *slots, *next;
  int32_t* chosen;
  int candidates;
  double* scores;
  uint64_t* keys;
  Trace* traces;
  const SearchGuide* guide;
  bool is_chunk;

  HEADROOM_PORTABLE Beam(const Search& s, int64_t utterance)
      : size(s.beam),
        frames(s.frames.length(static_cast<int>(utterance))),
        first_row(s.frames.offsets[utterance]),
        slots(s.hypotheses + utterance * size),
        next(s.next + utterance * size),
        chosen(s.chosen + utterance * size),
        candidates(s.candidates),
        scores(s.candidate_scores + utterance * candidates),
        keys(s.candidate_keys + utterance * candidates),
        traces(s.traces + int64_t{first_row} * s.traces_per_frame),
        guide(s.guide),
        is_chunk(s.is_chunk) {}

  HEADROOM_PORTABLE Prefix extended(const Prefix& prefix, int label) const {
    return {RandomKey{prefix.hash}.derive(label).state, prefix.hash, label, prefix.length + 1,
            guide != nullptr ? guide->after(prefix.guided, label) : prefix.guided};
  }
  // What hypotheses are ranked by once the audio is over.
  HEADROOM_PORTABLE double final_score(const Hypothesis& h) const {
    return h.score + (guide != nullptr ? guide->final_bias(h.prefix.guided) : 0);
  }

  // Records the label that `h` has just gained. `step` must be different for every step of an
  // utterance's search.
  HEADROOM_PORTABLE void record(Hypothesis& h, int64_t step, int slot, int first, int end,
                                float probability) const {
    if (!is_chunk) end = smaller(end, frames);
    traces[step * size + slot] = {{h.prefix.last, first, end, probability}, h.trace};
    h.trace = step * size + slot;
  }

  // CTC only: the hypothesis's last label goes on in this frame.
  HEADROOM_PORTABLE void prolong(const Hypothesis& h, int frame, float probability) const {
    Emission& emission = traces[h.trace].emission;
    emission.end = frame + 1;
    emission.probability = larger(emission.probability, probability);
  }

  // Gives each new prefix a cell for its predictor's state that no other hypothesis reads.
  HEADROOM_PORTABLE void assign_cells(int utterance) const {
    const int first_cell = utterance * size;
    int32_t* in_use = chosen;
    for (int cell = 0; cell < size; ++cell) in_use[cell] = 0;
    for (int slot = 0; slot < size && is_live(slots[slot]); ++slot) {
      if (!slots[slot].emitted) in_use[slots[slot].cell - first_cell] = 1;
    }
    for (int slot = 0, cell = 0; slot < size && is_live(slots[slot]); ++slot) {
      if (!slots[slot].emitted) continue;
      while (in_use[cell] != 0) ++cell;
      slots[slot].cell = first_cell + cell++;
    }
  }

  // Fills the slots with the best distinct nodes among `successor(candidate)`, which reads the old
  // slots and gives a node's whole score. `settle(hypothesis, slot)` completes those that are kept.
  template <class Successor, class Settle>
  HEADROOM_DEVICE void advance(const Team& team, const Successor& successor,
                               const Settle& settle) const {
    team.for_each(candidates, [&](int c) {
      const Hypothesis h = successor(c);
      scores[c] = h.score + h.prefix.guided.bias;
      keys[c] = RandomKey{h.prefix.hash}.derive(h.frame).state;
    });
    team.sync();
    for (int slot = 0; slot < size; ++slot) {
      const int best = arg_max(team, candidates, [&](int c) { return scores[c]; });
      team.once([&] { chosen[slot] = best; });
      if (best < 0) continue;
      const uint64_t taken = keys[best];
      team.for_each(candidates,
                    [&](int c) { scores[c] = keys[c] == taken ? kImpossible : scores[c]; });
    }
    team.sync();
    team.for_each(size, [&](int slot) {
      next[slot] = chosen[slot] < 0 ? empty_slot() : successor(chosen[slot]);
      if (chosen[slot] >= 0) settle(next[slot], slot);
    });
    team.sync();
    team.for_each(size, [&](int slot) { slots[slot] = next[slot]; });
    team.sync();
  }
};

}  // namespace headroom::kernels
