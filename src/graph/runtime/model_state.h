#pragma once

#include <map>

#include <optional>
#include "device/device.h"
#include "graph/ir/parameters.h"
#include "graph/ir/span.h"

namespace headroom::graph {

class Program;

// Gives an execution the parameters of each op in turn, on a rank that holds only slices of them.
class Lender {
 public:
  virtual ~Lender() = default;
  // Afterwards, the parameters of this instruction are whole. Instruction 0 begins a pass.
  virtual void prepare(const Program& program, int instruction) = 0;
  // Called after the last instruction.
  virtual void end_pass() = 0;
  virtual Pointer weights(int64_t offset) const = 0;
  virtual Pointer gradients(int64_t offset) const = 0;
};

// The values of a ParameterSet on a device, in flat buffers that start as zeros. A rank holds them
// whole, or else some slices of them.
class ModelState {
 public:
  struct Shape {
    // The flat buffers are padded to `least_flat_size`, because collectives need rounded sizes.
    Shape(const ParameterSet& parameters, DType element, bool with_gradients,
          int64_t least_flat_size = 0);

    DType type;
    int64_t flat_size, statistics_size, frozen_size;
    bool trainable;
    // If there are slices, the two sizes count only them. Frozen ones start at negative places.
    std::optional<std::vector<Slice>> slices;

    // The weights include the running statistics, and the gradients include their tallies.
    int64_t weight_bytes() const;
    int64_t gradient_bytes() const;
  };

  ModelState(Device& device, Shape shape);
  ModelState(Device& device, const ParameterSet& parameters, DType type, bool trainable)
      : ModelState(device, Shape{parameters, type, trainable}) {}

  Device& device() const { return device_; }
  const Shape& shape() const { return shape_; }
  DType type() const { return shape_.type; }
  int64_t bytes() const { return weights_.bytes() + gradients_.bytes(); }

  // The spans that this rank holds. weights() and gradients() take an offset within one of them.
  std::vector<Span> held() const;
  Pointer weights(int64_t offset) const { return own_weights(place(offset)); }
  // Statistics, gradients and tallies are in the wide type.
  Pointer statistics(int64_t offset) const {
    return own_weights(shape_.flat_size).plus(offset, wide(type()));
  }
  Pointer gradients(int64_t offset) const { return own_gradients(place(offset)); }
  // A sum and a weight for each statistic, gathered over a step like the gradients.
  Pointer tallies(int64_t offset) const { return own_gradients(shape_.flat_size + 2 * offset); }
  // These take a place in the rank's own buffers. That is the flat offset, unless it has slices.
  Pointer own_weights(int64_t place) const {
    return weights_.data().plus(shape_.frozen_size + place, type());
  }
  Pointer own_gradients(int64_t place) const { return gradients_.data().plus(place, wide(type())); }

  // A state with slices needs a lender before it can be executed.
  void borrow_from(Lender* lender) { lender_ = lender; }
  Lender* lender() const { return lender_; }
  // Where an op finds a whole parameter.
  Pointer weights_in_use(int64_t offset) const {
    return lender_ != nullptr ? lender_->weights(offset) : weights(offset);
  }
  Pointer gradients_in_use(int64_t offset) const {
    return lender_ != nullptr ? lender_->gradients(offset) : gradients(offset);
  }

  // Clearing most of a model's gradient would be wasted, because its first use in a step can simply
  // overwrite it. clear_gradients() therefore only marks these parameters' gradients as stale.
  void leave_uncleared(const std::vector<Parameter>& parameters);
  void clear_gradients();
  // The same for a span's gradient that lies in other memory, from `first` on.
  void clear_gradients(Span span, Pointer first);
  // Whether the gradient was stale. The caller must then overwrite it.
  bool take_stale(const Parameter& parameter) const { return stale_.erase(parameter.offset) > 0; }
  // For a step whose backward pass has not reached every parameter.
  void clear_stale_gradients() const;

 private:
  int64_t place(int64_t offset) const {
    return shape_.slices ? place_of(*shape_.slices, offset) : offset;
  }

  Device& device_;
  Shape shape_;
  Memory weights_, gradients_;
  Lender* lender_ = nullptr;
  std::map<int64_t, int64_t> uncleared_;  // Sizes, by offset.
  mutable std::map<int64_t, int64_t> stale_;
};

}  // namespace headroom::graph
