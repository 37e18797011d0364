#include "graph/runtime/model_state.h"

#include <algorithm>

#include <ranges>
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
      shape_(std::move(shape)),
      weights_(device.allocate(shape_.weight_bytes())),
      gradients_(device.allocate(shape_.gradient_bytes())) {
  device.zero(weights_.data(), weights_.bytes());
  clear_gradients();
}

std::vector<Span> ModelState::held() const {
  if (!shape_.slices) return {{-shape_.frozen_size, shape_.frozen_size + shape_.flat_size}};
  return {shape_.slices->begin(), shape_.slices->end()};
}

void ModelState::leave_uncleared(const std::vector<Parameter>& parameters) {
  for (const Parameter& parameter : parameters) uncleared_[parameter.offset] = parameter.size;
}

void ModelState::clear_gradients() {
  stale_.clear();
  if (uncleared_.empty() || shape_.slices)
    return device_.zero(gradients_.data(), gradients_.bytes());
  clear_gradients({0, gradients_.bytes() / size_of(wide(type()))}, gradients_.data());
}

void ModelState::clear_gradients(Span span, Pointer first) {
  kernels::ClearRanges ranges{first};
  int64_t next = span.first;
  const auto clear_up_to = [&](int64_t end) {
    if (end > next) ranges.add(next - span.first, end - next);
    if (ranges.count < kernels::ClearRanges::kMost) return;
    device_.run(wide(type()), ranges);
    ranges.count = 0;
  };
  for (const auto& [offset, size] : std::ranges::subrange(uncleared_.lower_bound(span.first),
                                                          uncleared_.lower_bound(span.end()))) {
    clear_up_to(offset);
    stale_[offset] = size;
    next = offset + size;
  }
  clear_up_to(span.end());
  device_.run(wide(type()), ranges);
}

void ModelState::clear_stale_gradients() const {
  for (const auto& [offset, size] : stale_)
    device_.zero(gradients_in_use(offset), size * size_of(wide(type())));
  stale_.clear();
}

}  // namespace headroom::graph
