#include "graph/runtime/model_state.h"

#include <algorithm>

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

}  // namespace headroom::graph
