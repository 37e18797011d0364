#pragma once

#include "kernels/loss/transducer_cells.h"

// The RNN-T and TDT losses (Graves, 2012; Xu et al., 2023). Logits exist for one tile at a time;
// the lattice keeps a few numbers a cell.
namespace headroom::kernels {

inline constexpr int kMaxDurations = 16;

struct Transducer {
  TransducerCells cells;
  const int32_t* history;  // [steps]: the blank, then the labels.
  int tokens;              // Token logits, the blank's included. Duration logits follow them.
  int blank;
  int duration_count;
  int durations[kMaxDurations];
  float sigma;
  Dropout omega;            // Its rate is the share of utterances that go without durations.
  Pointer arcs;             // wide [cells, arc_width()]
  double* alpha;            // [cells]
  double* log_likelihoods;  // [utterances]; minus infinity where no path exists

  // The token logits' normaliser, then log-probabilities.
  enum Column { kNormalizer, kBlank, kLabel, kFirstDuration };
  HEADROOM_PORTABLE int arc_width() const { return kFirstDuration + duration_count; }

  // Otherwise the utterance's loss is RNN-T's, and its duration logits get no gradient.
  HEADROOM_PORTABLE bool uses_durations(int utterance) const {
    constexpr uint64_t kNoCell = ~uint64_t{0};  // The joint's dropout has the cells' positions.
    if (duration_count == 0) return false;
    return omega.utterance_keys[utterance].derive(omega.site).derive(kNoCell).uniform(0) >=
           omega.rate;
  }

  // The label that leaves a cell, or -1 from the last step.
  HEADROOM_PORTABLE int next_label(TransducerCells::Cell cell) const {
    const int row = cells.steps.offsets[cell.utterance] + cell.step + 1;
    return row < cells.steps.offsets[cell.utterance + 1] ? history[row] : -1;
  }
};

struct TileLogits {
  TransducerTile tile;
  Pointer products;  // wide [tile.cells, stride]: the logits, less the bias
  Pointer bias;
  int stride;
};

struct TransducerArcs {
  Transducer transducer;
  TileLogits logits;
};

struct TransducerAlpha {
  Transducer transducer;
  Pointer losses;  // wide [utterances]
};

struct TransducerBeta {
  Transducer transducer;
  double* beta;  // [cells]
};

// Of RNN-T: the share of all paths that leave each cell by its blank, and by its label.
struct TransducerOccupancy {
  Transducer transducer;
  const double* beta;
  int cells;
  Pointer occupancy;  // wide [cells, 2]
};

// An utterance with no path gets a zero gradient, and so does the padding of each row.
struct TransducerLogitGradient {
  Transducer transducer;
  TileLogits logits;
  const double* beta;
  Pointer dlosses;  // wide [utterances]
  float fastemit;
  float clamp;      // On each token logit's gradient, if positive.
  Pointer dlogits;  // [tile.cells, stride]; may be `products` where the types are the same
};

}  // namespace headroom::kernels
