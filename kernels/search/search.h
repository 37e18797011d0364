#pragma once

#include "kernels/loss/transducer.h"

// Greedy and beam search. A team serves an utterance, and a beam of 1 is the greedy search.
namespace headroom::kernels {

// A label, and the frames from `first` to before `end` on which it was heard.
struct Emission {
  int32_t label, first, end;
};

// Hypotheses share their labels as a tree.
struct Trace {
  Emission emission;
  int64_t previous;  // -1 for the first label.
};

// A sequence of labels, known by a hash.
struct Prefix {
  uint64_t hash, parent_hash;  // The parent lacks the last label.
  int last, length;
};

// A node of the lattice, with all the alignments that the search has followed to it.
struct Hypothesis {
  double score;                     // Their log-probability; minus infinity in an empty slot.
  double blank_score, label_score;  // CTC: of those that end in a blank, and in the last label.
  Prefix prefix;
  int frame;      // The next to be read.
  int64_t trace;  // Of its last label, or -1.
  bool emitted;   // Its last step added a label, so the predictor has yet to see that.

  // A transducer's.
  bool due;                 // It takes the next step; the others wait for it to catch up.
  int row;                  // Of its logits, while it is due.
  int cell, previous_cell;  // Where its predictor's state lies, and lay before the last label.
  int labels_on_frame;      // In the greedy search.
};

// Logits, and what a search needs to know of each row.
struct RankedLogits {
  Pointer logits;  // [rows, stride]: the tokens, then the durations
  int stride, tokens, durations, blank;
  int best_count;       // At most tokens - 1.
  int32_t* best;        // [rows, best_count]: the likeliest labels in order; -1 for NaNs
  Pointer normalizers;  // wide [rows, 2]: of the tokens, and of the durations
};

struct Search {
  Ragged frames;
  RankedLogits ranked;
  int beam;
  int traces_per_frame;
  int candidates;                 // Of an utterance, in a step.
  Hypothesis *hypotheses, *next;  // [utterances, beam], the best first
  int32_t* chosen;                // [utterances, beam]
  double* candidate_scores;       // [utterances, candidates]
  uint64_t* candidate_keys;       // [utterances, candidates]
  Trace* traces;                  // [frames, traces_per_frame]
};

// Fills `best` and `normalizers`.
struct RankLogits {
  RankedLogits ranked;
  int rows;
};

// Gives each utterance the empty hypothesis.
struct StartSearch {
  Search search;
};

// All the steps, over logits with a row for each frame. It needs a trace for each frame and slot,
// and a candidate for each slot and each of the blank and the best labels.
struct CtcSearch {
  Search search;
};

// The rows of a transducer's next step. Each list has room for every slot.
struct Agenda {
  struct Counts {
    int32_t due, emitted;
  };
  Counts* counts;
  int32_t* due;                             // Slots.
  int32_t *labels, *from_cells, *to_cells;  // For the predictor.
};

struct FillAgenda {
  Search search;
  Agenda agenda;
};

// hidden = activation(encoder[frame] + predictions[cell]), for each hypothesis that is due.
struct JoinHypotheses {
  Search search;
  const int32_t* due;
  int rows, width;
  Activation activation;
  Pointer encoder, predictions, hidden;
};

// One step, over the logits of the agenda's rows. It needs max_symbols + 1 traces for each frame
// and slot, and CTC's candidates for each duration.
struct TransducerStep {
  Search search;
  int max_symbols;
  int durations[kMaxDurations];
};

// Instead of that, one frame of icefall's modified beam search, in which each hypothesis gains at
// most one label. The best extensions are taken first, and equal ones then merged.
struct ModifiedStep {
  Search search;
  int unknown;  // This token counts as the blank.
  int context;  // At the end, scores are compared over the number of labels plus this.
};

// Writes out each utterance's best hypothesis.
struct FinishSearch {
  Search search;
  int labels_per_frame;
  Emission* emissions;  // [frames, labels_per_frame]; an utterance's lie together, from its start
  int32_t* counts;      // [utterances]
  Pointer scores;       // wide [utterances]
};

}  // namespace headroom::kernels
