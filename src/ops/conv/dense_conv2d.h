#pragma once

#include "graph/ir/graph.h"
#include "kernels/conv/unfold.h"

namespace headroom::ops {

// An input that is too short for one output gets zeros at its end.
inline graph::AffineLength convolved_lengths(graph::Axis axis, kernels::Stepping stepping) {
  return {.base = axis,
          .offset = stepping.padding + stepping.end_padding - 3 + stepping.stride,
          .divisor = stepping.stride};
}
inline int64_t convolved_length(int64_t length, kernels::Stepping stepping) {
  return convolved_lengths({}, stepping).of(length);
}

// 3 x 3, on an image: a tensor whose fold is the bins and whose width is the channels. The weight
// is [outputs, channels, 3, 3]. It does not read across an utterance's edge.
graph::Tensor dense_conv2d(graph::Tensor image, graph::Parameter weight, graph::Parameter bias,
                           kernels::Stepping time = {2, 1}, kernels::Stepping frequency = {2, 1});

}  // namespace headroom::ops
