#include "kernels/search/search_steps.h"

namespace headroom::kernels {
namespace {

template <class T>
HEADROOM_DEVICE void search_greedily(const Beam& beam, const RankedLogits& ranked) {
  Hypothesis h = beam.slots[0];
  int previous = ranked.blank;
  for (int frame = 0; frame < beam.frames; ++frame) {
    const LogitRow<T> row(ranked, beam.first_row + frame);
    const int token = row.likeliest_token();
    h.score += row.token(token);
    if (token != ranked.blank && token != previous) {
      h.prefix = beam.extended(h.prefix, token);
      beam.record(h, frame, 0, frame, frame + 1, row.probability(token));
    } else if (token != ranked.blank) {
      beam.prolong(h, frame, row.probability(token));
    }
    previous = token;
  }
  beam.slots[0] = h;
}

// Returns the hypothesis for `prefix` after one more frame. It sums the paths from the same prefix
// and from its parent, if those are in the beam, and takes its timestamps from the likelier.
template <class T>
HEADROOM_DEVICE Hypothesis reach(const Beam& beam, const LogitRow<T>& row, const Prefix& prefix) {
  const Hypothesis* same = nullptr;
  const Hypothesis* parent = nullptr;
  for (int slot = 0; slot < beam.size && is_live(beam.slots[slot]); ++slot) {
    if (beam.slots[slot].prefix.hash == prefix.hash) same = &beam.slots[slot];
    if (is_parent(beam.slots[slot].prefix, prefix)) parent = &beam.slots[slot];
  }
  double added = kImpossible;
  if (parent != nullptr) {
    const bool doubled = parent->prefix.last == prefix.last;  // A repeat needs a blank between.
    added = (doubled ? parent->blank_score : parent->score) + row.token(prefix.last);
  }
  const double repeated =
      same != nullptr ? same->label_score + row.token(prefix.last) : kImpossible;
  const auto sum = [](double a, double b) {
    if (a == kImpossible || b == kImpossible) return larger(a, b);
    return larger(a, b) + log_of(1 + exp_of(static_cast<Wide<T>>(smaller(a, b) - larger(a, b))));
  };
  Hypothesis h{};
  h.prefix = prefix;
  h.blank_score = same != nullptr ? same->score + row.token(row.blank) : kImpossible;
  h.label_score = sum(repeated, added);
  h.score = sum(h.blank_score, h.label_score);
  h.emitted = added > larger(h.blank_score, repeated);
  const Hypothesis* source = h.emitted ? parent : same;
  h.trace = source != nullptr ? source->trace : -1;
  return h;
}

// Prefix beam search (Hannun et al., 2014).
template <class T>
HEADROOM_DEVICE void search_prefixes(const Team& team, const Beam& beam,
                                     const RankedLogits& ranked) {
  for (int frame = 0; frame < beam.frames; ++frame) {
    const LogitRow<T> row(ranked, beam.first_row + frame);
    const auto successor = [&](int candidate) {
      const Hypothesis& from = beam.slots[candidate / (ranked.best_count + 1)];
      const int rank = candidate % (ranked.best_count + 1) - 1;
      if (!is_live(from) || (rank >= 0 && row.best[rank] < 0)) return empty_slot();
      return reach(beam, row, rank < 0 ? from.prefix : beam.extended(from.prefix, row.best[rank]));
    };
    beam.advance(team, successor, [&](Hypothesis& h, int slot) {
      if (h.emitted) {
        beam.record(h, frame, slot, frame, frame + 1, row.probability(h.prefix.last));
      } else if (h.label_score > h.blank_score) {
        beam.prolong(h, frame, row.probability(h.prefix.last));
      }
    });
  }
}

template <class T>
void compute(const Launcher& launch, const CtcSearch& k) {
  const Search s = k.search;
  const int64_t work = int64_t{s.frames.rows} / s.frames.utterances * s.candidates * s.beam;
  launch.rows(s.frames.utterances, work, [=] HEADROOM_DEVICE(const Team& team, int utterance) {
    const Beam beam(s, utterance);
    if (s.beam > 1) return search_prefixes<T>(team, beam, s.ranked);
    team.once([&] { search_greedily<T>(beam, s.ranked); });
  });
}

}  // namespace

HEADROOM_KERNEL(CtcSearch);

}  // namespace headroom::kernels
