#pragma once

#include "kernels/types.h"

// The cross-entropy of next-token prediction, over a slab of the vocabulary at a time.
namespace headroom::kernels {

struct NextTokens {
  Ragged steps;
  const int32_t* ids;  // [rows]
  int end;             // It follows an utterance's last id. As an id, it is padding.
  int vocabulary;
  double smoothing;

  // The token that a row predicts, or -1 for padding.
  HEADROOM_PORTABLE int target(int row) const {
    if (ids[row] == end) return -1;
    return row + 1 < steps.offsets[steps.owners[row] + 1] ? ids[row + 1] : end;
  }
};

// The logits of the tokens from `first` on, in every row.
struct LogitSlab {
  Pointer logits;  // wide [rows, stride]
  int first, count, stride;
};

// What a row keeps of its logits.
struct LogitSums {
  enum { kLargest, kExponentials, kLogits, kTarget, kCount };
};

// Adds a slab to the sums. The slabs come in order, from token 0.
struct AddLogitSlab {
  NextTokens tokens;
  LogitSlab slab;
  Pointer sums;  // wide [rows, LogitSums::kCount]

  Traffic traffic() const { return {0, area(tokens.steps.rows, slab.count)}; }
};

struct SumCrossEntropy {
  NextTokens tokens;
  Pointer sums;
  Pointer losses;  // wide [utterances]

  Traffic traffic() const { return {0, area(tokens.steps.rows, LogitSums::kCount)}; }
};

struct CrossEntropyGradient {
  NextTokens tokens;
  LogitSlab slab;
  Pointer sums, dlosses;  // wide
  Pointer dlogits;        // [rows, stride]; in a wide type it may be the slab's own memory

  Traffic traffic() const {
    return {area(tokens.steps.rows, slab.count), area(tokens.steps.rows, slab.count)};
  }
};

}  // namespace headroom::kernels
