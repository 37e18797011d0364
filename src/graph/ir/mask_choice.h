#pragma once

#include <numeric>
#include <vector>

#include "kernels/attention/mask.h"

namespace headroom::graph {

// Attention masks, of which each step draws one. All nodes whose choices have the same weights draw
// the same place in their lists. Memory is planned for all the masks, so a micro-batch that fits
// does so on every step.
struct MaskChoice {
  std::vector<kernels::AttentionMask> masks;
  std::vector<double> weights;

  MaskChoice(kernels::AttentionMask only = {}) : masks{only}, weights{1} {}
  MaskChoice(std::vector<kernels::AttentionMask> all, std::vector<double> their_weights)
      : masks(std::move(all)), weights(std::move(their_weights)) {}

  // `uniform` lies in [0, 1).
  const kernels::AttentionMask& at(double uniform) const {
    double left = uniform * std::accumulate(weights.begin(), weights.end(), 0.0);
    size_t index = 0;
    while (index + 1 < masks.size() && left >= weights[index]) left -= weights[index++];
    return masks[index];
  }
};

}  // namespace headroom::graph
