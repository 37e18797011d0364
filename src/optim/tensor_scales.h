#pragma once

#include "comm/collectives.h"
#include "optim/median_clipping.h"
#include "optim/tensor_table.h"
#include "optim/tuning.h"

namespace headroom::optim {

// The per-tensor part of ScaledAdam (Yao et al., 2024): each tensor's step size, the learning of
// its scale, and clipping. The device computes three sums for each tensor. The rest is scalar
// arithmetic, which every rank repeats identically on its host.
class TensorScales {
 public:
  static int64_t device_bytes(int tensors, DType type);
  static int64_t state_size(int tensors);

  TensorScales(Device& device, DType type, const graph::ParameterSet& parameters);

  int64_t device_bytes() const { return device_bytes(table_.count(), type_); }
  kernels::FlatTensors tensors() const { return table_.on_device(); }
  const kernels::ScaledAdam::Step* steps() const { return steps_on_device_.data().as<Step>(); }
  std::vector<WholeState> state() const;

  // Adds a span of the flat buffers to the per-tensor sums. `gradient` and `master` point to the
  // span's first element.
  void measure(Span span, Pointer gradient, Pointer master);

  // Starts copying to the host all that measure() has summed since the last call.
  // If `others` is not null, the other ranks' sums are added first.
  // The copy is complete once the host has waited for the device.
  void gather_products(comm::Collectives* others);

  struct Update {
    int64_t number;  // From 1.
    double gradient_scale, learning_rate, beta2, epsilon, clipping_scale;
  };
  // Sets steps() from those sums, which must have arrived. Returns the gradient's scale after
  // clipping.
  double update(const Update& update, std::span<const Tuning::Stretch> stretches);

 private:
  using Step = kernels::ScaledAdam::Step;
  struct Products {
    float gradient_squares, gradient_by_weights, weight_squares;
  };
  // A tensor's "slope" is the derivative of the loss with respect to the logarithm of its scale.
  struct Scale {
    float rms;
    float slopes, slope_squares;  // Summed since the scale was last updated.
    float slope_variance;
  };

  float measured_rms(int tensor) const;
  Step step_of(int tensor, const Update& update);

  Device& device_;
  DType type_;
  TensorTable table_;
  Memory partials_, products_on_device_, steps_on_device_, products_on_host_;
  const Products* products_;
  std::vector<Step> steps_;
  std::vector<Scale> scales_;
  MedianClipping clipping_;
};

}  // namespace headroom::optim
