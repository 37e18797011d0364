#include "graph/ir/op.h"

#include "graph/ir/graph.h"

namespace headroom::graph {

Tensor Node::input(std::string_view argument, Backward backward) {
  const Tensor tensor = get<Tensor>(argument);
  require(outputs.empty(), "inputs come before the result");
  if (tensor) inputs.push_back({tensor.id, backward});
  return tensor;
}

Parameter Node::parameter(std::string_view argument) {
  const Parameter given = get<Parameter>(argument);
  require(outputs.empty(), "parameters come before the result");
  if (given) parameters.push_back(given);
  return given;
}

Tensor Node::result(Shape shape, Backward backward) {
  const Tensor tensor = saved(shape);
  backward_reads_result = backward.reads;
  if (!shape.is_real()) return tensor;
  TensorInfo& info = graph->tensors_[tensor.id];
  for (const Parameter& each : parameters)
    (each.frozen() ? info.is_frozen : info.has_gradient) = true;
  for (const Input& input : inputs) {
    info.has_gradient |= graph->tensors_[input.tensor].has_gradient;
    info.is_frozen |= graph->tensors_[input.tensor].is_frozen;
  }
  info.is_frozen &= !info.has_gradient;
  return tensor;
}

Tensor Node::input_as_result(std::string_view argument, bool backward_reads) {
  require(inputs.empty() && parameters.empty(), "it has other arguments");
  result_is_input = true;
  return result(input(argument, {.passes = true}).shape, {.reads = backward_reads});
}

Tensor Node::second_result() {
  require(outputs.size() == 1 && graph->merged_ != nullptr,
          "a second result must come from a pass");
  has_second_result = true;
  return graph->tensor(outputs.emplace_back(graph->merged_->outputs.front()));
}

Tensor Node::saved(Shape shape) {
  const Tensor tensor = graph->add_output(shape, outputs.empty());
  outputs.push_back(tensor.id);
  return tensor;
}

Pointer Node::take_unwanted_gradients(Carver& memory, DType type) const {
  if (skips_frozen_gradients) return {};
  int64_t size = 0;
  for (const Parameter& each : parameters)
    size += each.frozen() ? round_up(each.size, ParameterSet::kAlignment) : 0;
  return size > 0 ? memory.take(size, wide(type)) : Pointer{};
}

void Node::require(bool condition, const char* what) const {
  if (!condition) throw std::logic_error(name() + ": " + what);
}

}  // namespace headroom::graph
