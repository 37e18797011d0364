#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

inline constexpr std::string_view kGatedConvolution = "gated convolution";
inline constexpr std::string_view kGatedConvolutionAndNorm = "gated convolution and batch norm";

// For the passes. The first adds one node for a GLU and the depthwise convolution that reads it.
// The second adds one for such a node and the BatchNorm that reads it.
void add_gated_convolution(const graph::Node& glu, const graph::Node& convolution);
void add_gated_convolution_and_norm(const graph::Node& gated, const graph::Node& norm);

}  // namespace headroom::ops
