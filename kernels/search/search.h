#pragma once

#include "kernels/loss/transducer.h"
#include "kernels/search/guide.h"

// Greedy and beam search. A team serves an utterance, and a beam of 1 is the greedy search.
namespace headroom::kernels {

// A label, and the frames [first, end) that it spans.
struct Emission {
  int32_t label, first, end;
  float probability;  // The model's own, for this label; in CTC, on its best frame.
};

// Hypotheses share their labels as a tree.
struct Trace {
  Emission emission;
  int64_t previous;  // -1 for the first label.
};

// A sequence of labels, identified by its hash.
struct Prefix {
  uint64_t hash, parent_hash;  // The parent lacks the last label.
  int last, length;
  GuideState guided;  // Zeros in a search that has no guide.
};

// A node of the lattice, with all the alignments that the search has followed to it.
struct Hypothesis {
  double score;  // The alignments' log-probability; minus infinity in an empty slot.
  // CTC only: the log-probabilities of the alignments that end in a blank, and in the last label.
  double blank_score, label_score;
  Prefix prefix;
  int frame;      // The next frame to read.
  int64_t trace;  // The index of its last label's Trace, or -1.
  bool emitted;   // Its last step added a label, so the predictor has yet to see that.

  // The remaining fields are for transducers only.
  bool due;  // It takes part in the next step. Hypotheses that are further ahead wait for it.
  int row;   // Its row of the logits, while it is due.
  // The cells that hold its predictor's state now, and before the last label.
  int cell, previous_cell;
  int labels_on_frame;  // The labels emitted on the current frame; greedy search only.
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
  int candidates;                 // The number of candidates per utterance in each step.
  Hypothesis *hypotheses, *next;  // [utterances, beam], the best first
  int32_t* chosen;                // [utterances, beam]
  double* candidate_scores;       // [utterances, candidates]
  uint64_t* candidate_keys;       // [utterances, candidates]
  Trace* traces;                  // [frames, traces_per_frame]
  // Optional, and on the device. Hypotheses are ranked by their scores plus its bias.
  const SearchGuide* guide;
  bool is_chunk;  // More frames may follow, so a label's duration may reach past these.
};

// Fills `best` and `normalizers`.
struct RankLogits {
  RankedLogits ranked;
  int rows;
};

// Lists the blank of each row and then its best labels, each as its id and its log-probability.
struct ListBestTokens {
  RankedLogits ranked;
  int rows;
  Pointer tokens;  // wide [rows, 1 + best_count, 2]
};

// Gives each utterance the empty hypothesis.
struct StartSearch {
  Search search;
};

// Makes the hypotheses of a greedy search go on into the next chunk of their streams, without the
// labels that they have given out.
struct ResumeSearch {
  Search search;
  int passed_frames;  // The length of the last chunk.
};

// Runs the whole CTC search, over logits with a row for each frame. It needs traces_per_frame of at
// least `beam`, and beam * (best_count + 1) candidates.
struct CtcSearch {
  Search search;
};

// The work lists for a transducer's next step. Each list has room for every slot.
struct Agenda {
  struct Counts {
    int32_t due, emitted;
  };
  Counts* counts;
  int32_t* due;  // The slots of the hypotheses that are due.
  // For each hypothesis that has emitted: its label, and the cells of the predictor's old and new
  // state.
  int32_t *labels, *from_cells, *to_cells;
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

// One step of the transducer search, over the logits of the agenda's rows. It needs
// traces_per_frame of at least beam * (max_symbols + 1), and beam * (best_count + 1) candidates for
// each duration.
struct TransducerStep {
  Search search;
  int max_symbols;
  int durations[kMaxDurations];
};

// An alternative to TransducerStep: one frame of icefall's modified beam search, in which each
// hypothesis gains at most one label. The best extensions are chosen first, and those with equal
// labels are then merged.
struct ModifiedStep {
  Search search;
  int unknown;  // This token counts as the blank.
  int context;  // The final ranking divides each score by the number of labels plus `context`.
};

// Writes out each utterance's best hypothesis.
struct FinishSearch {
  Search search;
  int labels_per_frame;
  // [frames, labels_per_frame]. An utterance's emissions are contiguous, starting at the row of its
  // first frame.
  Emission* emissions;
  int32_t* counts;  // [utterances]
  Pointer scores;   // wide [utterances]
};

}  // namespace headroom::kernels
