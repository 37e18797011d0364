#include "kernels/search/search_steps.h"

namespace headroom::kernels {
namespace {

// Every arc of the lattice leads to a later diagonal.
HEADROOM_PORTABLE int64_t diagonal_of(const Hypothesis& h) {
  return int64_t{h.frame} + h.prefix.length;
}

template <class T>
HEADROOM_DEVICE void step_greedily(const Beam& beam, const TransducerStep& k) {
  Hypothesis h = beam.slots[0];
  if (!h.due) return;
  const RankedLogits& ranked = k.search.ranked;
  const LogitRow<T> row(ranked, h.row);
  const int token = row.likeliest_token();
  h.score += row.token(token);
  int frames = 0;
  if (ranked.durations > 0) {
    const T* logits = row.logits + ranked.tokens;
    int best = 0;
    for (int i = 1; i < ranked.durations; ++i) best = logits[i] > logits[best] ? i : best;
    h.score += row.duration(best);
    frames = k.durations[best];
  }
  h.emitted = token != ranked.blank;
  if (h.emitted) {
    const int64_t step = diagonal_of(h);
    h.prefix = beam.extended(h.prefix, token);
    beam.record(h, step, 0, h.frame, h.frame + larger(frames, 1), row.probability(token));
  }
  if (!h.emitted || ++h.labels_on_frame == k.max_symbols) frames = larger(frames, 1);
  if (frames > 0) h.labels_on_frame = 0;
  h.frame += frames;
  h.due = h.frame < beam.frames;
  beam.slots[0] = h;
}

// Alignment-length synchronous search (Saon et al., 2020) over the same lattice as the loss. TDT's
// arcs can skip diagonals, so only the hypotheses on the earliest diagonal take a step. That way a
// node has collected all its alignments before it is expanded.
template <class T>
struct LatticeStep {
  const Beam& beam;
  const TransducerStep& k;

  HEADROOM_DEVICE const RankedLogits& ranked() const { return k.search.ranked; }

  HEADROOM_DEVICE double arc(const Hypothesis& from, int token, int to_frame) const {
    const bool blank = token == ranked().blank;
    const int frames = to_frame - from.frame;
    const bool allowed = blank ? frames > 0 && to_frame <= beam.frames
                               : to_frame < beam.frames &&
                                     from.prefix.length < (from.frame + int64_t{1}) * k.max_symbols;
    if (!allowed) return kImpossible;
    const LogitRow<T> row(ranked(), from.row);
    if (ranked().durations == 0) return frames == (blank ? 1 : 0) ? row.token(token) : kImpossible;
    for (int i = 0; i < ranked().durations; ++i) {
      if (k.durations[i] == frames) return row.token(token) + row.duration(i);
    }
    return kImpossible;
  }

  // Returns the hypothesis at the node (prefix, frame). Its score sums over all hypotheses that
  // reach the node, and its timestamps and predictor state come from the likeliest of them.
  HEADROOM_DEVICE Hypothesis reach(const Prefix& prefix, int frame) const {
    LogSum<Wide<T>> total;
    double likeliest = kImpossible;
    int source = -1;
    for (int slot = 0; slot < beam.size && is_live(beam.slots[slot]); ++slot) {
      const Hypothesis& from = beam.slots[slot];
      double score = kImpossible;
      if (from.prefix.hash == prefix.hash) {
        if (from.due) score = from.score + arc(from, ranked().blank, frame);
        if (!from.due && from.frame == frame) score = from.score;
      } else if (from.due && is_parent(from.prefix, prefix)) {
        score = from.score + arc(from, prefix.last, frame);
      }
      total.add(score);
      if (score > likeliest) {
        likeliest = score;
        source = slot;
      }
    }
    if (source < 0) return empty_slot();
    Hypothesis h = beam.slots[source];
    h.score = total.value();
    h.emitted = h.prefix.length < prefix.length;
    h.prefix = prefix;
    h.frame = frame;
    h.previous_cell = h.cell;
    return h;
  }

  HEADROOM_DEVICE Hypothesis successor(int candidate) const {
    const int durations = larger(ranked().durations, 1);
    const int arcs = (ranked().best_count + 1) * durations;
    const Hypothesis& from = beam.slots[candidate / arcs];
    if (!is_live(from)) return empty_slot();
    if (!from.due) return candidate % arcs == 0 ? reach(from.prefix, from.frame) : empty_slot();
    const int rank = candidate % arcs / durations - 1;
    const int frames =
        ranked().durations > 0 ? k.durations[candidate % durations] : (rank < 0 ? 1 : 0);
    if (rank < 0) return reach(from.prefix, from.frame + frames);
    const int label = LogitRow<T>(ranked(), from.row).best[rank];
    return label < 0 ? empty_slot() : reach(beam.extended(from.prefix, label), from.frame + frames);
  }

  // Marks the unfinished hypotheses on the earliest diagonal as due.
  HEADROOM_DEVICE void schedule() const {
    int64_t earliest = INT64_MAX;
    for (int slot = 0; slot < beam.size && is_live(beam.slots[slot]); ++slot) {
      const Hypothesis& h = beam.slots[slot];
      if (h.frame < beam.frames) earliest = smaller(earliest, diagonal_of(h));
    }
    for (int slot = 0; slot < beam.size && is_live(beam.slots[slot]); ++slot) {
      Hypothesis& h = beam.slots[slot];
      h.due = h.frame < beam.frames && diagonal_of(h) == earliest;
    }
  }

  HEADROOM_DEVICE void run(const Team& team, int utterance) const {
    int64_t step = -1;
    for (int slot = 0; slot < beam.size; ++slot) {
      if (beam.slots[slot].due) step = diagonal_of(beam.slots[slot]);
    }
    if (step < 0) return;
    beam.advance(
        team, [&](int candidate) { return successor(candidate); },
        [&](Hypothesis& h, int slot) {
          const int first = static_cast<int>(step - (h.prefix.length - 1));
          if (!h.emitted) return;
          beam.record(h, step, slot, first, larger(h.frame, first + 1),
                      LogitRow<T>(ranked(), h.row).probability(h.prefix.last));
        });
    team.once([&] {
      schedule();
      beam.assign_cells(utterance);
    });
  }
};

template <class T>
void compute(const Launcher& launch, const TransducerStep& k) {
  const int64_t work = int64_t{k.search.candidates} * k.search.beam;
  launch.rows(k.search.frames.utterances, work,
              [=] HEADROOM_DEVICE(const Team& team, int utterance) {
                const Beam beam(k.search, utterance);
                if (beam.size > 1) return LatticeStep<T>{beam, k}.run(team, utterance);
                team.once([&] { step_greedily<T>(beam, k); });
              });
}

// The slots are cut into parts. A first pass counts each part's entries, and a second writes them
// after the entries of the earlier parts.
template <class T>
void compute(const Launcher& launch, const FillAgenda& k) {
  constexpr int kParts = 32;
  const Search s = k.search;
  const Agenda agenda = k.agenda;
  const int64_t slots = int64_t{s.frames.utterances} * s.beam;
  auto* const counts = launch.queue.scratch.as<Agenda::Counts>();
  launch.rows(1, slots, [=] HEADROOM_DEVICE(const Team& team, int /*row*/) {
    const auto walk = [&](int part, Agenda::Counts at, bool writes) {
      for (int slot = slots * part / kParts; slot < slots * (part + 1) / kParts; ++slot) {
        Hypothesis& h = s.hypotheses[slot];
        const bool predicts = h.emitted && h.frame < s.frames.length(slot / s.beam);
        if (writes && h.due) {
          agenda.due[at.due] = slot;
          h.row = at.due;
        }
        if (writes && predicts) {
          agenda.labels[at.emitted] = h.prefix.last;
          agenda.from_cells[at.emitted] = h.previous_cell;
          agenda.to_cells[at.emitted] = h.cell;
        }
        at = {at.due + h.due, at.emitted + predicts};
      }
      return at;
    };
    team.for_each(kParts, [&](int part) { counts[part] = walk(part, {0, 0}, false); });
    team.sync();
    team.for_each(kParts, [&](int part) {
      Agenda::Counts before{0, 0};
      for (int i = 0; i < part; ++i) {
        before = {before.due + counts[i].due, before.emitted + counts[i].emitted};
      }
      const Agenda::Counts after = walk(part, before, true);
      if (part == kParts - 1) *agenda.counts = after;
    });
  });
}

template <class T>
void compute(const Launcher& launch, const JoinHypotheses& k) {
  launch.rows(k.rows, k.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Hypothesis& h = k.search.hypotheses[k.due[row]];
    const int first_frame = k.search.frames.offsets[k.due[row] / k.search.beam];
    const T* encoder = k.encoder.row<T>(first_frame + h.frame, k.width);
    const T* prediction = k.predictions.row<T>(h.cell, k.width);
    T* hidden = k.hidden.row<T>(row, k.width);
    with_activation(k.activation, [&](auto f) {
      team.for_each(k.width,
                    [&](int c) { hidden[c] = f.value(Wide<T>{encoder[c]} + prediction[c]); });
    });
  });
}

}  // namespace

HEADROOM_KERNEL(TransducerStep);
HEADROOM_KERNEL(FillAgenda);
HEADROOM_KERNEL(JoinHypotheses);

}  // namespace headroom::kernels
