#include "kernels/search/search_steps.h"

namespace headroom::kernels {
namespace {

template <class T>
HEADROOM_DEVICE Wide<T> log_sum_exp(const Team& team, const T* values, int count) {
  using W = Wide<T>;
  const W top = team.max(count, [&](int i) -> W { return values[i]; });
  return top + log_of(team.sum(count, [&](int i) { return exp_of(values[i] - top); }));
}

template <class T>
void compute(const Launcher& launch, const RankLogits& k) {
  using W = Wide<T>;
  const RankedLogits r = k.ranked;
  launch.rows(k.rows, r.tokens * (1 + r.best_count),
              [=] HEADROOM_DEVICE(const Team& team, int row) {
                const T* logits = r.logits.row<T>(row, r.stride);
                const W of_tokens = log_sum_exp(team, logits, r.tokens);
                const W of_durations =
                    r.durations > 0 ? log_sum_exp(team, logits + r.tokens, r.durations) : 0;
                team.once([&] {
                  r.normalizers.row<W>(row, 2)[0] = of_tokens;
                  r.normalizers.row<W>(row, 2)[1] = of_durations;
                });
                constexpr W kNever = kImpossible;
                int last = -1;
                W ceiling = -kNever;
                for (int rank = 0; rank < r.best_count; ++rank) {
                  last = arg_max(team, r.tokens, [&](int id) {
                    const W logit = logits[id];
                    const bool later = (logit < ceiling) | ((logit == ceiling) & (id > last));
                    return later & (id != r.blank) ? logit : kNever;
                  });
                  ceiling = last < 0 ? kNever : static_cast<W>(logits[last]);
                  team.once([&] { r.best[int64_t{row} * r.best_count + rank] = last; });
                }
              });
}

template <class T>
void compute(const Launcher& launch, const ListBestTokens& k) {
  const int listed = 1 + k.ranked.best_count;
  launch.elements(int64_t{k.rows} * listed, [=] HEADROOM_DEVICE(int64_t i) {
    const LogitRow<T> row(k.ranked, i / listed);
    const int token = i % listed == 0 ? row.blank : row.best[i % listed - 1];
    Wide<T>* pair = k.tokens.row<Wide<T>>(i, 2);
    pair[0] = static_cast<Wide<T>>(token);
    pair[1] = static_cast<Wide<T>>(token < 0 ? kImpossible : row.token(token));
  });
}

template <class T>
void compute(const Launcher& launch, const StartSearch& k) {
  const Search s = k.search;
  launch.elements(int64_t{s.frames.utterances} * s.beam, [=] HEADROOM_DEVICE(int64_t slot) {
    Hypothesis h = empty_slot();
    if (slot % s.beam == 0) {
      h.score = h.blank_score = 0;
      h.label_score = kImpossible;
      h.prefix.last = s.ranked.blank;  // A predictor's start symbol.
      if (s.guide != nullptr) h.prefix.guided = s.guide->start();
      h.trace = -1;
      h.emitted = h.due = s.frames.length(static_cast<int>(slot / s.beam)) > 0;
      h.cell = h.previous_cell = static_cast<int>(slot);
    }
    s.hypotheses[slot] = h;
  });
}

template <class T>
void compute(const Launcher& launch, const ResumeSearch& k) {
  launch.elements(k.search.frames.utterances, [=] HEADROOM_DEVICE(int64_t stream) {
    Hypothesis& h = k.search.hypotheses[stream];
    h.frame -= k.passed_frames;
    h.due = h.frame < k.search.frames.length(static_cast<int>(stream));
    h.prefix.length = 0;
    h.trace = -1;
  });
}

template <class T>
void compute(const Launcher& launch, const FinishSearch& k) {
  launch.rows(k.search.frames.utterances, 1, [=] HEADROOM_DEVICE(const Team& team, int utterance) {
    team.once([&] {
      const Beam beam(k.search, utterance);
      int chosen = 0;
      for (int slot = 1; slot < beam.size && is_live(beam.slots[slot]); ++slot) {
        if (beam.final_score(beam.slots[slot]) > beam.final_score(beam.slots[chosen]))
          chosen = slot;
      }
      const Hypothesis& best = beam.slots[chosen];
      Emission* emissions = k.emissions + int64_t{beam.first_row} * k.labels_per_frame;
      int64_t trace = best.trace;
      for (int i = best.prefix.length - 1; i >= 0; --i) {
        emissions[i] = beam.traces[trace].emission;
        trace = beam.traces[trace].previous;
      }
      k.counts[utterance] = best.prefix.length;
      k.scores.as<Wide<T>>()[utterance] = static_cast<Wide<T>>(best.score);
    });
  });
}

}  // namespace

HEADROOM_KERNEL(RankLogits);
HEADROOM_KERNEL(ListBestTokens);
HEADROOM_KERNEL(StartSearch);
HEADROOM_KERNEL(ResumeSearch);
HEADROOM_KERNEL(FinishSearch);

}  // namespace headroom::kernels
