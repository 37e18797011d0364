#pragma once

#include <map>

#include "device/device.h"
#include "graph/ir/parameters.h"

namespace headroom::graph {

// The values of a ParameterSet on a device, in flat buffers that start as zeros.
class ModelState {
 public:
  struct Shape {
    // The flat buffers are padded to `least_flat_size`, because collectives need rounded sizes.
    Shape(const ParameterSet& parameters, DType element, bool with_gradients,
          int64_t least_flat_size = 0);

    DType type;
    int64_t flat_size, statistics_size, frozen_size;
    bool trainable;

    // The weights include the running statistics, and the gradients include their tallies.
    int64_t weight_bytes() const;
    int64_t gradient_bytes() const;
  };

  ModelState(Device& device, Shape shape);
  ModelState(Device& device, const ParameterSet& parameters, DType type, bool trainable)
      : ModelState(device, {parameters, type, trainable}) {}

  Device& device() const { return device_; }
  const Shape& shape() const { return shape_; }
  DType type() const { return shape_.type; }
  int64_t bytes() const { return weights_.bytes() + gradients_.bytes(); }

  Pointer weights(int64_t offset) const {
    return weights_.data().plus(shape_.frozen_size + offset, type());
  }
  // Statistics, gradients and tallies are in the wide type.
  Pointer statistics(int64_t offset) const {
    return weights(shape_.flat_size).plus(offset, wide(type()));
  }
  Pointer gradients(int64_t offset) const { return gradients_.data().plus(offset, wide(type())); }
  // A sum and a weight for each statistic, gathered over a step like the gradients.
  Pointer tallies(int64_t offset) const { return gradients(shape_.flat_size + 2 * offset); }

  // Clearing most of a model's gradient would be wasted, because its first use in a step can simply
  // overwrite it. clear_gradients() therefore only marks these parameters' gradients as stale.
  void leave_uncleared(const std::vector<Parameter>& parameters);
  void clear_gradients();
  // Whether the gradient was stale. The caller must then overwrite it.
  bool take_stale(const Parameter& parameter) const { return stale_.erase(parameter.offset) > 0; }
  // For a step whose backward pass has not reached every parameter.
  void clear_stale_gradients() const;

 private:
  Device& device_;
  Shape shape_;
  Memory weights_, gradients_;
  std::map<int64_t, int64_t> uncleared_;  // Sizes, by offset.
  mutable std::map<int64_t, int64_t> stale_;
};

}  // namespace headroom::graph
