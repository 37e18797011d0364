#pragma once

#include "kernels/types.h"

namespace headroom::kernels {

// Statistics are taken over the frames of a group: a run of whole utterances.
struct BatchNorm {
  Ragged frames;
  Ragged groups;  // Partitions the utterances into groups.
  int width;
  float epsilon;
  bool frozen;  // Use the running statistics, as constants.
  bool silu;    // Apply SiLU after the weight and the bias.
  Pointer x, weight, bias;
  Pointer moments;  // wide [groups, 3, width]: mean, 1 / standard deviation, biased variance.
};

struct BatchNormForward {
  BatchNorm norm;
  Pointer y;
  Pointer running_mean, running_variance;  // wide
};

// Also adds this batch to the tallies that update the running statistics. It happens here because
// the forward pass may be repeated.
struct BatchNormBackward {
  BatchNorm norm;
  Pointer dy, dx;
  Pointer dweight, dbias;              // wide, added to
  Pointer mean_tally, variance_tally;  // wide [width, 2]: a weighted sum and its weight; optional
  Pointer sums;                        // wide [groups, 2, width], workspace
};

}  // namespace headroom::kernels
