#pragma once

#include "kernels/loss/transducer.h"

// The simple RNN-T loss (Kuang et al., 2022), whose logits are encoder[t] + predictor[u], and the
// windows that it gives the pruned one. A cell's normaliser is a product of two rows of
// exponentials, so an utterance needs one matrix product.
namespace headroom::kernels {

// One of the two sides.
struct SimpleLogits {
  Pointer logits;        // [rows, tokens]
  Pointer exponentials;  // wide [rows, tokens]: of the logits less their largest
  Pointer summaries;     // wide [rows, 2]: that largest, and the sum of the exponentials
};

struct Exponentiate {
  SimpleLogits side;
  int rows, tokens;
};

struct SimpleLoss {
  Transducer transducer;
  int cells;
  SimpleLogits encoder, predictor;
  double predictor_share;  // Of an arc's weight, from the predictor's own softmax.
  Pointer products;        // wide [cells]: of the two sides' exponentials
  Pointer occupancy;       // wide [cells, 2]
};

struct SimpleArcs {
  SimpleLoss loss;
};

// Each cell's occupancy over its product.
struct SimpleRatios {
  SimpleLoss loss;
  Pointer ratios;  // wide [cells]
};

struct SimpleGradients {
  SimpleLoss loss;
  // wide, as the logits: the ratios times the other side's exponentials. They are overwritten.
  Pointer encoder_sums, predictor_sums;
  Pointer dlosses;  // wide [utterances]
  Pointer dencoder, dpredictor;
};

// For each frame the window that keeps most paths, moved so that the windows connect the first cell
// to the last.
struct ChooseWindows {
  TransducerCells whole;
  const int32_t* pruned_offsets;  // Of the cells that are left.
  Pointer occupancy;
  double* tails;  // [cells], scratch
  int32_t* starts;

  HEADROOM_PORTABLE int window(int utterance) const {
    return (pruned_offsets[utterance + 1] - pruned_offsets[utterance]) /
           whole.frames.length(utterance);
  }
};

}  // namespace headroom::kernels
