#pragma once

#include <cmath>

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

  Traffic traffic() const {
    return {0, area(logits.tile.cells, logits.stride + transducer.arc_width())};
  }
};

// Computes alpha and, side by side with it, beta. It takes wide types only.
struct TransducerSweeps {
  static constexpr bool kHasOverrides = true;

  Transducer transducer;
  Pointer losses;  // [utterances]
  double* beta;    // [cells], optional
  int cells, most_steps;

  int sweeps() const { return transducer.cells.frames.utterances * (beta != nullptr ? 2 : 1); }

  Traffic traffic() const {
    return {area(cells, transducer.arc_width() + (beta != nullptr ? 4 : 2))};
  }
};

// For RNN-T only: the posterior probability of leaving each cell by its blank, and by its label.
struct TransducerOccupancy {
  Transducer transducer;
  const double* beta;
  int cells;
  Pointer occupancy;  // wide [cells, 2]

  Traffic traffic() const { return {0, area(cells, transducer.arc_width() + 6)}; }
};

struct TransducerGradient {
  const double* beta;
  Pointer dlosses;  // wide [utterances]
  float fastemit;
  float clamp;  // If positive, bounds the magnitude of each token logit's gradient.

  HEADROOM_PORTABLE float limit() const { return clamp > 0 ? clamp : HUGE_VALF; }
};

// An utterance with no path gets a zero gradient, and so does the padding of each row.
struct TransducerLogitGradient {
  Transducer transducer;
  TileLogits logits;
  TransducerGradient rule;
  Pointer dlogits;  // [tile.cells, stride]; may be `products` where the types are the same

  Traffic traffic() const {
    return {area(logits.tile.cells, logits.stride),
            area(logits.tile.cells, logits.stride + transducer.arc_width() + 4)};
  }
};

}  // namespace headroom::kernels
