#pragma once

#include <cstdint>
#include <span>

#include "device/matmul.h"

namespace headroom {

class Device;

// One LSTM layer from a zero state, with as many inputs as cells. Rows are time-major: step 0 of
// every sequence, the longest first, then step 1 of those that have one, and so on.
struct LstmShape {
  DType type;
  int width;
  int64_t rows;
  int sequences, steps;
};

// In PyTorch's layout: [4 * width, width] and [4 * width].
struct LstmTensors {
  Pointer input_weight, hidden_weight, input_bias, hidden_bias;
};

struct LstmCall {
  LstmShape shape;
  std::span<const int32_t> lengths;  // Descending.
  const int32_t* device_lengths;
  LstmTensors weights;
  Pointer x, y;
  Pointer reserve;  // Kept from the forward pass to the backward one.
  Pointer workspace;

  // For the backward pass.
  Pointer dy, dx;
  LstmTensors gradients;  // wide, added to
};

struct LstmBytes {
  int64_t reserve, workspace;
};

// Computes the layer with one matrix product and one kernel per time step. This runs on any device.
LstmBytes stepwise_lstm_bytes(const LstmShape& shape);
void stepwise_lstm_forward(Device& device, const LstmCall& call);
void stepwise_lstm_backward(Device& device, const LstmCall& call);

// The memory that a plan reserves on a GPU. It is an upper bound, since cuDNN's exact needs can be
// queried only on a GPU. A layer for which cuDNN needs more runs stepwise.
LstmBytes cuda_lstm_bytes(const LstmShape& shape);

}  // namespace headroom
