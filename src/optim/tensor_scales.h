#pragma once

#include "comm/collectives.h"
#include "optim/median_clipping.h"
#include "optim/tensor_table.h"
#include "optim/tuning.h"

namespace headroom::optim {

// The part of ScaledAdam (Yao et al., 2024) that looks at whole tensors: the size of each one's
// step, the learning of its scale, and clipping. The device gives three sums for each tensor. The
// rest is a few numbers, which every rank works out alike on its host.
class TensorScales {
 public:
  static int64_t device_bytes(int tensors, DType type);
  static int64_t state_size(int tensors);

  TensorScales(Device& device, DType type, const graph::ParameterSet& parameters);

  int64_t device_bytes() const { return device_bytes(table_.count(), type_); }
  kernels::FlatTensors tensors() const { return table_.on_device(); }
  const kernels::ScaledAdam::Step* steps() const { return steps_on_device_.data().as<Step>(); }
  std::vector<WholeState> state() const;

  // Takes in a span of the flat buffers, which `gradient` and `master` point to.
  void measure(Span span, Pointer gradient, Pointer master);

  struct Update {
    int64_t number;  // From 1.
    double gradient_scale, learning_rate, beta2, epsilon, clipping_scale;
  };
  // Sets steps() from all that was measured since the last call, here and by any `others`. Returns
  // the gradient's scale after clipping.
  double update(const Update& update, std::span<const Tuning::Stretch> stretches,
                comm::Collectives* others);

 private:
  using Step = kernels::ScaledAdam::Step;
  struct Products {
    float gradient_squares, gradient_by_weights, weight_squares;
  };
  // A slope is the loss's derivative by the logarithm of the tensor's scale.
  struct Scale {
    float rms;
    float slopes, slope_squares;  // Summed since the scale last learned.
    float slope_variance;
  };

  void gather_products(comm::Collectives* others);
  float measured_rms(int tensor) const;
  Step step_of(int tensor, const Update& update);

  Device& device_;
  DType type_;
  TensorTable table_;
  Memory partials_, products_on_device_, steps_on_device_;
  std::vector<Products> products_;
  std::vector<Step> steps_;
  std::vector<Scale> scales_;
  MedianClipping clipping_;
};

}  // namespace headroom::optim
