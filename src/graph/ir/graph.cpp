#include "graph/ir/graph.h"

#include <algorithm>
#include <stdexcept>

namespace headroom::graph {

using Parts = AxisInfo::Parts;

Graph::Graph() {
  const auto one = [](const BatchShape&, const Sizes&, int) { return 1; };
  const auto members = [](const BatchShape& batch, const Sizes& sizes, int group) {
    return batch.group_sizes[group] * sizes.views();
  };
  axes_ = {{Parts::kUtterances, one, true}, {Parts::kGroups, members, true}, {Parts::kGroups, one}};
}

Axis Graph::add_axis(AxisInfo info) {
  axes_.push_back(std::move(info));
  return {static_cast<int>(axes_.size()) - 1};
}

Axis Graph::input_axis() {
  const auto length = [index = input_axes_++](const BatchShape& batch, const Sizes& sizes,
                                              int part) {
    return batch.lengths.at(index).at(part / sizes.views());
  };
  return add_axis({Parts::kUtterances, length, true});
}

Axis Graph::storage_axis(Length length) {
  return add_axis(
      {Parts::kUtterances, [length = std::move(length)](const BatchShape&, const Sizes& sizes,
                                                        int part) { return length(sizes, part); }});
}

Axis Graph::derived_axis(Length length) {
  const Axis axis = storage_axis(std::move(length));
  axes_.back().indexed = true;
  return axis;
}

Axis Graph::batch_axis(std::function<int64_t(const Sizes&)> length) {
  return add_axis({Parts::kOne, [length = std::move(length)](const BatchShape&, const Sizes& sizes,
                                                             int) { return length(sizes); }});
}

Tensor Graph::add_tensor(TensorInfo info) {
  tensors_.push_back(std::move(info));
  return tensor(static_cast<int>(tensors_.size()) - 1);
}

Tensor Graph::input(Shape shape, bool has_gradient) {
  return add_tensor({.shape = shape, .has_gradient = has_gradient});
}

Tensor Graph::table(Axis axis, TensorInfo::Fill fill) {
  return add_tensor({.shape = {.axis = axis, .element = Element::kInt32}, .fill = std::move(fill)});
}

Tensor Graph::output(Tensor tensor) {
  tensors_[tensor.id].is_output = true;
  return tensor;
}

Tensor Graph::differentiate(Tensor tensor) {
  const Tensor weights = input(tensor.shape);
  objectives_.push_back({tensor.id, weights.id});
  return weights;
}

Tensor Graph::result_of(const std::string& scope) {
  const auto last = std::find_if(nodes_.rbegin(), nodes_.rend(),
                                 [&](const Node& node) { return node.scope == scope; });
  if (last == nodes_.rend()) throw std::logic_error("the graph has no scope " + scope);
  return tensor(last->outputs.front());
}

Graph::Scope::Scope(Graph& graph, std::string name, bool recomputable)
    : graph_(graph),
      outer_scope_(std::exchange(graph.scope_, std::move(name))),
      outer_block_(graph.block_) {
  if (recomputable) graph.block_ = graph.blocks_++;
}

Graph::Scope::~Scope() {
  graph_.scope_ = std::move(outer_scope_);
  graph_.block_ = outer_block_;
}

Tensor Node::input(Tensor tensor, Backward backward) {
  require(outputs.empty(), "inputs come before the result");
  if (tensor) inputs.push_back({tensor.id, backward});
  return tensor;
}

Parameter Node::use(Parameter parameter) {
  require(outputs.empty(), "parameters come before the result");
  if (parameter) parameters.push_back(parameter);
  return parameter;
}

Tensor Node::result(Shape shape, Backward backward) {
  const Tensor tensor = saved(shape);
  backward_reads_result = backward.reads;
  if (!shape.is_real()) return tensor;
  TensorInfo& info = graph->tensors_.back();
  for (const Parameter& parameter : parameters)
    (parameter.frozen() ? info.is_frozen : info.has_gradient) = true;
  for (const Input& input : inputs) {
    info.has_gradient |= graph->tensors_[input.tensor].has_gradient;
    info.is_frozen |= graph->tensors_[input.tensor].is_frozen;
  }
  info.is_frozen &= !info.has_gradient;
  return tensor;
}

Tensor Node::input_as_result(Tensor tensor, bool backward_reads) {
  require(inputs.empty() && parameters.empty(), "it has other arguments");
  result_is_input = true;
  return result(input(tensor, {.passes = true}).shape, {.reads = backward_reads});
}

Tensor Node::saved(Shape shape) {
  const Tensor tensor =
      graph->add_tensor({.shape = shape, .producer = static_cast<int>(graph->nodes_.size()) - 1});
  outputs.push_back(tensor.id);
  return tensor;
}

Pointer Node::take_unwanted_gradients(Carver& memory, DType type) const {
  int64_t size = 0;
  for (const Parameter& parameter : parameters)
    size += parameter.frozen() ? round_up(parameter.size, ParameterSet::kAlignment) : 0;
  return size > 0 ? memory.take(size, wide(type)) : Pointer{};
}

void Node::require(bool condition, const char* what) const {
  if (!condition) throw std::logic_error(name() + ": " + what);
}

}  // namespace headroom::graph
