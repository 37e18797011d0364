#pragma once

#include "kernels/loss/transducer.h"

// The simple RNN-T loss (Kuang et al., 2022), whose logits are encoder[t] + predictor[u], and the
// choice of windows for the pruned loss. A cell's normaliser is the dot product of two rows of
// exponentials, so one matrix product gives all of an utterance's normalisers.
namespace headroom::kernels {

// The logits of one side: the encoder or the predictor.
struct SimpleLogits {
  Pointer logits;        // [rows, tokens]
  Pointer exponentials;  // wide [rows, tokens]: exp(logit - the row's largest logit)
  Pointer summaries;     // wide [rows, 2]: the largest logit, and the sum of the exponentials
};

struct Exponentiate {
  SimpleLogits side;
  int rows, tokens;

  Traffic traffic() const { return {area(rows, tokens), area(rows, tokens)}; }
};

struct SimpleLoss {
  Transducer transducer;
  int cells;
  SimpleLogits encoder, predictor;
  // The share of an arc's log-probability that comes from the predictor's softmax alone.
  double predictor_share;
  Pointer products;   // wide [cells]: dot products of the two sides' exponentials
  Pointer occupancy;  // wide [cells, 2]
};

struct SimpleArcs {
  SimpleLoss loss;

  Traffic traffic() const { return {0, area(loss.cells, 4)}; }
};

// Divides each cell's occupancy by its entry in `products`.
struct SimpleRatios {
  SimpleLoss loss;
  Pointer ratios;  // wide [cells]

  Traffic traffic() const { return {0, area(loss.cells, 4)}; }
};

struct SimpleGradients {
  SimpleLoss loss;
  // wide, shaped like the logits: the matrix product of the ratios and the other side's
  // exponentials. The kernel may overwrite them.
  Pointer encoder_sums, predictor_sums;
  Pointer dlosses;  // wide [utterances]
  Pointer dencoder, dpredictor;

  Traffic traffic() const {
    const TransducerCells& cells = loss.transducer.cells;
    const int64_t size = area(cells.frames.rows + cells.steps.rows, loss.transducer.tokens);
    return {size, 3 * size + area(loss.cells, 4)};
  }
};

// For each frame, chooses the window of steps that keeps the most path probability. The windows are
// then shifted so that they connect the first cell to the last.
struct ChooseWindows {
  TransducerCells whole;
  const int32_t* pruned_offsets;  // [utterances + 1]: the cell offsets of the pruned lattice.
  Pointer occupancy;
  double* tails;  // [cells], scratch
  int32_t* starts;

  HEADROOM_PORTABLE int window(int utterance) const {
    return (pruned_offsets[utterance + 1] - pruned_offsets[utterance]) /
           whole.frames.length(utterance);
  }

  Traffic traffic() const {
    return {0, area(whole.frames.rows, whole.steps.rows / whole.steps.utterances) * 4};
  }
};

}  // namespace headroom::kernels
