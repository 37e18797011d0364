#pragma once

#include <compare>
#include <cstdint>

#include "device/matmul.h"

namespace headroom {

class Device;

// A convolution along one sequence, with no padding and no bias.
struct ConvolutionShape {
  DType type;
  int inputs, outputs;  // Channels, of all groups.
  int taps, stride, groups;
  int rows;  // The rows of the result.

  int64_t input_rows() const { return int64_t{rows - 1} * stride + taps; }
  int64_t weight_size() const { return int64_t{outputs} * taps * (inputs / groups); }
  auto operator<=>(const ConvolutionShape&) const = default;
};

// Which of the three tensors a call computes from the other two. For the two gradients, `y` is the
// result's gradient.
enum class ConvolutionPass { kResult, kInputGradient, kWeightGradient };

struct ConvolutionCall {
  ConvolutionShape shape;
  ConvolutionPass pass;
  Pointer x;       // [input_rows, inputs]
  Pointer weight;  // [outputs, taps, inputs / groups]; its gradient is wide, and added to
  Pointer y;       // [rows, outputs]
  Pointer workspace;
};

// Computes the convolution as matrix products over strided views, a few taps at a time. This runs
// on any device.
int64_t tapwise_convolution_bytes(const ConvolutionShape& shape);
void tapwise_convolution(Device& device, const ConvolutionCall& call);

// The workspace that a memory plan reserves on a GPU. cuDNN may use only algorithms that fit in it.
int64_t cuda_convolution_bytes(const ConvolutionShape& shape);

}  // namespace headroom
