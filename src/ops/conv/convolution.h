#pragma once

#include "graph/ir/graph.h"

// Weights have PyTorch's layout. No convolution reads across an utterance's edge.
namespace headroom::ops {

using graph::Parameter;
using graph::Tensor;

struct Spacing {
  int stride = 1, dilation = 1;
};

// Over time, giving ceil(length / stride) frames. The weight is [width, 1, taps], with an odd
// number of taps. With a stride, x gets no gradient.
Tensor depthwise_conv1d(Tensor x, Parameter weight, Parameter bias, Spacing spacing = {});
// The same, with the last of any number of taps on the output's own frame.
Tensor causal_conv1d(Tensor x, Parameter weight, Parameter bias);
// The same as depthwise_conv1d on each chunk of the step's mask alone, if that mask has chunks.
Tensor chunkwise_conv1d(Tensor x, Parameter weight, Parameter bias,
                        const graph::MaskChoice& chunks);

// An image is a tensor whose fold is the bins and whose width is the channels.
inline Tensor as_image(Tensor features) {
  std::swap(features.shape.width, features.shape.fold);
  return features;
}

// It keeps the image's size. The weight is [C, 1, 7, 7].
Tensor depthwise_conv7x7(Tensor image, Parameter weight, Parameter bias);

// The next two are 3 x 3 with stride 2: they halve both time and bins, rounding up. A causal one
// has two zeros before each axis and one after it, and so gives length / 2 + 1.

// From features [frames, bins], which get no gradient, and with a ReLU. The weight is [C, 1, 3, 3].
Tensor stem_conv2d(Tensor features, Parameter weight, Parameter bias, bool is_causal = false);
// The weight is [C, 1, 3, 3].
Tensor depthwise_conv2d(Tensor image, Parameter weight, Parameter bias, bool is_causal = false);
// Those two in one op, which never stores the image between them. The pass fuse_stem makes it.
Tensor stem_and_depthwise_conv2d(Tensor features, Parameter stem_weight, Parameter stem_bias,
                                 Parameter weight, Parameter bias);

// One row for each frame: all bins of channel 0, then of channel 1, and so on.
Tensor flatten_by_channel(Tensor image);

}  // namespace headroom::ops
