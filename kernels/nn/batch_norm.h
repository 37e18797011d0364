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
  // If they are given, these take the place of two passes over x. They are wide [tiles, 2, width]:
  // each tile's mean, and its sum of squared differences from that.
  Pointer tile_moments;
  Ragged tiles;

  Traffic traffic() const {
    return {area(norm.frames.rows, norm.width) * (norm.frozen || tile_moments ? 2 : 4),
            area(6 * norm.groups.utterances + 2 * tiles.rows, norm.width)};
  }
};

// Also adds this batch to the tallies that update the running statistics. It happens here because
// the forward pass may be repeated.
struct BatchNormBackward {
  BatchNorm norm;
  Pointer dy;
  Pointer dx;                          // Optional: another kernel may compute it from `sums`.
  Pointer dweight, dbias;              // wide, added to
  Pointer mean_tally, variance_tally;  // wide [width, 2]: a weighted sum and its weight; optional
  Pointer sums;                        // wide [groups, 2, width], workspace

  Traffic traffic() const {
    return {area(norm.frames.rows, norm.width) * (dx ? 5 : 2),
            8 * area(norm.groups.utterances, norm.width)};
  }
};

}  // namespace headroom::kernels
