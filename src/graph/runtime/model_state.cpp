#include "graph/runtime/model_state.h"

#include <algorithm>

#include "kernels/nn/copy.h"

namespace headroom::graph {

ModelState::Shape::Shape(const ParameterSet& parameters, DType element, bool with_gradients,
                         int64_t least_flat_size)
    : type(element),
      flat_size(std::max(parameters.flat_size(), least_flat_size)),
      statistics_size(parameters.statistics_size()),
      frozen_size(parameters.frozen_size()),
      trainable(with_gradients) {}

int64_t ModelState::Shape::weight_bytes() const {
  return (frozen_size + flat_size) * size_of(type) + statistics_size * size_of(wide(type));
}

int64_t ModelState::Shape::gradient_bytes() const {
  return trainable ? (flat_size + 2 * statistics_size) * size_of(wide(type)) : 0;
}

ModelState::ModelState(Device& device, Shape shape)
    : device_(device),
      shape_(shape),
      weights_(device.allocate(shape.weight_bytes())),
      gradients_(device.allocate(shape.gradient_bytes())) {
  device.zero(weights_.data(), weights_.bytes());
  clear_gradients();
}

void ModelState::leave_uncleared(const std::vector<Parameter>& parameters) {
  for (const Parameter& parameter : parameters) uncleared_[parameter.offset] = parameter.size;
}

void ModelState::clear_gradients() {
  stale_ = uncleared_;
  if (uncleared_.empty()) return device_.zero(gradients_.data(), gradients_.bytes());
  kernels::ClearRanges ranges{gradients_.data()};
  int64_t next = 0;
  const auto clear_up_to = [&](int64_t end) {
    if (end > next) ranges.add(next, end - next);
    if (ranges.count < kernels::ClearRanges::kMost) return;
    device_.run(wide(type()), ranges);
    ranges.count = 0;
  };
  for (const auto& [offset, size] : uncleared_) {
    clear_up_to(offset);
    next = offset + size;
  }
  clear_up_to(gradients_.bytes() / size_of(wide(type())));
  device_.run(wide(type()), ranges);
}

void ModelState::clear_stale_gradients() const {
  for (const auto& [offset, size] : std::exchange(stale_, {}))
    device_.zero(gradients(offset), size * size_of(wide(type())));
}

}  // namespace headroom::graph
