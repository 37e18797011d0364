#include "kernels/search/search_decoder.h"

#include "kernels/search/search_steps.h"

namespace headroom::kernels {
namespace {

template <class T>
void compute(const Launcher& launch, const StartDecoding& k) {
  const DecoderSearch s = k.search;
  const DecoderSlots slots = s.slots;
  launch.elements(int64_t{slots.count} * slots.positions, [=] HEADROOM_DEVICE(int64_t i) {
    const int slot = static_cast<int>(i / slots.positions), utterance = slot / slots.beam;
    const int position = static_cast<int>(i % slots.positions);
    slots.lineage[i] = s.next_lineage[i] = slot;
    const int given =
        position < s.prompt_length ? k.prompts[utterance * s.prompt_length + position] : -1;
    slots.tokens[int64_t{position} * slots.count + slot] = given < 0 ? s.end : given;
    if (position > 0) return;
    slots.scores[slot] = slot % slots.beam == 0 ? 0 : kImpossible;
    if (slot % slots.beam == 0) s.finished[utterance] = {0, s.prompt_length, NAN, kImpossible};
  });
}

template <class T>
void compute(const Launcher& launch, const FillPromptGap& k) {
  const DecoderSearch s = k.search;
  const DecoderSlots slots = s.slots;
  launch.rows(s.utterances(), k.choices, [=] HEADROOM_DEVICE(const Team& team, int utterance) {
    const int slot = utterance * slots.beam, next = slots.position + 1;
    const T* logits = k.ranked.logits.row<T>(slot, k.ranked.stride) + k.first_choice;
    const int choice = arg_max(team, k.choices, [&](int i) { return logits[i]; });
    team.once([&] {
      int32_t& token = k.prompts[utterance * s.prompt_length + next];
      if (token < 0) token = k.first_choice + larger(choice, 0);
      slots.tokens[slots.row_of(slot, next)] = token;
    });
  });
}

template <class T>
void compute(const Launcher& launch, const SuppressTokens& k) {
  launch.elements(int64_t{k.rows} * k.count, [=] HEADROOM_DEVICE(int64_t i) {
    k.ranked.logits.row<T>(i / k.count, k.ranked.stride)[k.tokens[i % k.count]] = kImpossible;
  });
}

// A hypothesis with one more token.
struct Extension {
  const DecoderSearch& search;
  int parent, token;
  double score;
  float probability;

  HEADROOM_PORTABLE int length() const { return search.slots.position + 2; }
  HEADROOM_PORTABLE int token_at(int at) const {
    return at + 1 == length() ? token : search.slots.tokens[search.slots.row_of(parent, at)];
  }

  // Its length, less the repeats of any loop that it ends in.
  HEADROOM_PORTABLE int length_without_loop(int loop_tokens) const {
    const int generated = length() - search.prompt_length;
    for (int period = 1; loop_tokens > 0 && period * ExtendHypotheses::kFewestRepeats <= generated;
         ++period) {
      int span = period;
      while (span < generated &&
             token_at(length() - 1 - span) == token_at(length() - 1 - span + period))
        ++span;
      if (span >= larger(loop_tokens, period * ExtendHypotheses::kFewestRepeats))
        return length() - span + period;
    }
    return length();
  }

  // A longer hypothesis is always less likely, so they are compared by their mean for a token.
  HEADROOM_PORTABLE void finish(int kept_length, int scored_tokens) const {
    const int utterance = parent / search.slots.beam;
    Finished& best = search.finished[utterance];
    const double for_token = score / scored_tokens;
    if (best.count++ > 0 && !(for_token > best.score_for_token)) return;
    best = {best.count, kept_length, score, for_token};
    const int64_t first = int64_t{utterance} * search.slots.positions;
    for (int at = search.prompt_length; at < kept_length; ++at) {
      search.finished_tokens[first + at] = token_at(at);
      search.finished_probabilities[first + at] =
          at + 1 == length() ? probability : search.probabilities[search.slots.row_of(parent, at)];
      search.finished_rows[first + at] = static_cast<int32_t>(search.slots.row_of(parent, at - 1));
    }
  }
};

// Takes the likeliest extension that has not been taken. Its parent is -1 if none is left.
template <class T>
HEADROOM_PORTABLE Extension take_best(const ExtendHypotheses& k, int first_slot) {
  const DecoderSlots& slots = k.search.slots;
  Extension best{k.search, -1, -1, kImpossible};
  for (int slot = first_slot; slot < first_slot + slots.beam; ++slot) {
    if (slots.scores[slot] == kImpossible || k.cursors[slot] == k.ranked.best_count) continue;
    const LogitRow<T> row(k.ranked, slot);
    const int token = row.best[k.cursors[slot]];
    if (token < 0 || !(slots.scores[slot] + row.token(token) > best.score)) continue;
    best.parent = slot;
    best.token = token;
    best.probability = row.probability(token);
    best.score = slots.scores[slot] + row.token(token);
  }
  if (best.parent >= 0) ++k.cursors[best.parent];
  return best;
}

template <class T>
HEADROOM_PORTABLE void choose_extensions(const ExtendHypotheses& k, int utterance) {
  const DecoderSearch& s = k.search;
  const DecoderSlots& slots = s.slots;
  const int first = utterance * slots.beam, end = first + slots.beam;
  Finished& finished = s.finished[utterance];
  for (int slot = first; slot < end; ++slot) k.cursors[slot] = 0;

  int kept = first;
  const bool was_over = finished.count == slots.beam;
  while (kept < end && !was_over) {
    const Extension next = take_best<T>(k, first);
    if (next.parent < 0) break;
    const int length = next.length_without_loop(k.loop_tokens);
    if (next.token == s.end) {
      next.finish(next.length() - 1, next.length() - s.prompt_length);
    } else if (length < next.length() || length == slots.positions) {
      next.finish(length, length - s.prompt_length);
    } else {
      k.parents[kept] = next.parent;
      k.next_scores[kept] = next.score;
      const int64_t row = int64_t{slots.position + 1} * slots.count + kept++;
      slots.tokens[row] = next.token;
      s.probabilities[row] = next.probability;
    }
  }
  // Unlikely hypotheses may finish first. They must not end the search for one that leads them all.
  const int generated = slots.position + 2 - s.prompt_length;
  const bool is_promising =
      kept > first && k.next_scores[first] / generated > finished.score_for_token;
  if (is_promising) finished.count = smaller(finished.count, slots.beam - 1);
  if (kept == first || finished.count >= slots.beam) {
    finished.count = slots.beam;
    kept = first;
  }
  for (int slot = first; slot < end; ++slot) {
    slots.scores[slot] = slot < kept ? k.next_scores[slot] : kImpossible;
    if (slot >= kept) k.parents[slot] = slot;
  }
}

template <class T>
void compute(const Launcher& launch, const ExtendHypotheses& k) {
  const DecoderSlots slots = k.search.slots;
  launch.rows(k.search.utterances(), 1, [=] HEADROOM_DEVICE(const Team& team, int utterance) {
    team.once([&] { choose_extensions<T>(k, utterance); });
    team.sync();
    for (int slot = utterance * slots.beam; slot < (utterance + 1) * slots.beam; ++slot) {
      const int32_t* from = slots.lineage + int64_t{k.parents[slot]} * slots.positions;
      int32_t* to = k.search.next_lineage + int64_t{slot} * slots.positions;
      team.for_each(slots.position + 1, [&](int at) { to[at] = from[at]; });
    }
  });
}

// Finds a frame for each token, in order, with the largest sum of attention. A token then lasts as
// long as the attention around that frame stays strong.
template <class T>
HEADROOM_PORTABLE void place_tokens(const FinishDecoding& k, int utterance, int count) {
  const DecoderSearch& s = k.search;
  const int64_t first = int64_t{utterance} * s.slots.positions;
  const int frames =
      smaller(k.audible[utterance + 1] - k.audible[utterance], k.frames.length(utterance));
  const auto attention_of = [&](int i) {
    return k.attention.row<T>(s.finished_rows[first + s.prompt_length + i], k.stride);
  };
  // Its element t is the largest sum for the tokens up to i, with token i at frame t or before.
  const auto path_of = [&](int i) { return k.paths.row<T>(first + i, k.stride); };
  for (int i = 0; i < count; ++i) {
    const T* attention = attention_of(i);
    T best = 0;
    for (int t = 0; t < frames; ++t)
      path_of(i)[t] = best = larger(best, attention[t] + (i > 0 ? path_of(i - 1)[t] : 0));
  }

  Emission* emissions = k.emissions + first;
  for (int i = count - 1, t = frames - 1; i >= 0; --i) {
    while (t > 0 && path_of(i)[t - 1] == path_of(i)[t]) --t;
    const int64_t at = first + s.prompt_length + i;
    emissions[i] = {s.finished_tokens[at], t, t + 1, s.finished_probabilities[at]};
  }
  constexpr T kStrong = 0.2;
  for (int i = 0; i < count; ++i) {
    Emission& token = emissions[i];
    const T* attention = attention_of(i);
    const T least = kStrong * attention[token.first];
    const int earliest = i > 0 ? emissions[i - 1].end : 0;
    const int latest = i + 1 < count ? emissions[i + 1].first : frames;
    while (token.first > earliest && attention[token.first - 1] > least) --token.first;
    while (token.end < latest && attention[token.end] > least) ++token.end;
  }
}

template <class T>
void compute(const Launcher& launch, const FinishDecoding& k) {
  launch.rows(k.search.utterances(), k.stride,
              [=] HEADROOM_DEVICE(const Team& team, int utterance) {
                team.once([&] {
                  const Finished& best = k.search.finished[utterance];
                  k.counts[utterance] = best.length - k.search.prompt_length;
                  k.scores.as<T>()[utterance] = static_cast<T>(best.score);
                  place_tokens<T>(k, utterance, k.counts[utterance]);
                });
              });
}

template <class T>
void compute(const Launcher& launch, const FillFromPrompts& k) {
  launch.elements(k.steps.rows, [=] HEADROOM_DEVICE(int64_t row) {
    const Ragged::Place place = k.steps.place(static_cast<int>(row));
    k.y[row] =
        k.ids[row] < 0 ? k.prompts[place.utterance * k.prompt_length + place.position] : k.ids[row];
  });
}

}  // namespace

HEADROOM_WIDE_KERNEL(StartDecoding);
HEADROOM_WIDE_KERNEL(FillPromptGap);
HEADROOM_WIDE_KERNEL(SuppressTokens);
HEADROOM_WIDE_KERNEL(ExtendHypotheses);
HEADROOM_WIDE_KERNEL(FinishDecoding);
HEADROOM_WIDE_KERNEL(FillFromPrompts);

}  // namespace headroom::kernels
