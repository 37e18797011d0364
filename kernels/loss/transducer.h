#pragma once

#include "kernels/loss/transducer_cells.h"

// The RNN-T and TDT losses (Graves, 2012; Xu et al., 2023). Logits exist for only one tile at a
// time, and the lattice keeps just a few numbers per cell.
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
  Dropout omega;            // Its rate is the share of utterances that train as plain RNN-T.
  Pointer arcs;             // wide [cells, arc_width()]
  double* alpha;            // [cells]
  double* log_likelihoods;  // [utterances]; minus infinity where no path exists

  // The columns of `arcs`: the token logits' normaliser, and then log-probabilities.
  enum Column { kNormalizer, kBlank, kLabel, kFirstDuration };
  HEADROOM_PORTABLE int arc_width() const { return kFirstDuration + duration_count; }

  // If this is false, the utterance gets the plain RNN-T loss, and its duration logits get no
  // gradient.
  HEADROOM_PORTABLE bool uses_durations(int utterance) const {
    constexpr uint64_t kNoCell = ~uint64_t{0};  // A position that the joint's dropout never uses.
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
  Pointer products;  // wide [tile.cells, stride]: the logits before the bias is added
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

// For RNN-T only: the posterior probability of leaving each cell by its blank, and by its label.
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
  float clamp;      // If positive, bounds the magnitude of each token logit's gradient.
  Pointer dlogits;  // [tile.cells, stride]; may be `products` where the types are the same
};

}  // namespace headroom::kernels
