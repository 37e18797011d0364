#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

struct DenseConv1d {
  graph::Parameter weight;  // [outputs, inputs / groups, taps]
  graph::Parameter bias;    // Optional.
  // Optional, [taps]. With it, the weight of each tap is scaled to this norm (Salimans and Kingma,
  // 2016).
  graph::Parameter gain;
  int stride = 1, groups = 1;
  // Output t then starts at input t * stride - taps / 2, and there are ceil(length / stride) of
  // them. Otherwise there is no padding, except that an utterance shorter than the taps is filled
  // up with zeros.
  bool is_centered = false;
};

// A convolution over time that mixes the channels of each group. No utterance sees another.
graph::Tensor dense_conv1d(graph::Tensor x, const DenseConv1d& options);

}  // namespace headroom::ops
