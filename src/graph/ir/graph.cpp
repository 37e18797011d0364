#include "graph/ir/graph.h"

#include <algorithm>
#include <utility>

#include "base/checksum.h"

namespace headroom::graph {

using Parts = AxisInfo::Parts;

Graph::Graph()
    : axes_{{Parts::kUtterances, AffineLength{.offset = 1}, true},
            {Parts::kGroups, GroupSize{}, true},
            {Parts::kGroups, AffineLength{.offset = 1}}} {}

Axis Graph::add_axis(const AxisInfo& info) {
  const auto id = static_cast<int>(std::ranges::find(axes_, info) - axes_.begin());
  if (id == std::ssize(axes_)) axes_.push_back(info);
  return {id};
}

Axis Graph::input_axis() {
  return add_axis({Parts::kUtterances, InputLength{input_axes_++}, true});
}

Axis Graph::derived_axis(AffineLength length) {
  return add_axis({Parts::kUtterances, length, true});
}

Axis Graph::computed_axis(ComputedLength length) {
  return add_axis({Parts::kUtterances, length, true});
}

Axis Graph::storage_axis(Length length) { return add_axis({Parts::kUtterances, length}); }

Axis Graph::batch_axis(Length length) { return add_axis({Parts::kOne, length}); }

Tensor Graph::add_tensor(TensorInfo info) {
  tensors_.push_back(std::move(info));
  return tensor(static_cast<int>(tensors_.size()) - 1);
}

// A replacement takes over the old result's id, so that the nodes which read it need not change.
Tensor Graph::add_output(Shape shape, bool is_result) {
  if (replaced_ == nullptr || !is_result)
    return add_tensor({.shape = shape, .producer = static_cast<int>(nodes_.size()) - 1});
  TensorInfo& info = tensors_[replaced_->outputs.front()];
  replaced_->require(info.shape == shape, "its replacement has another shape");
  info.has_gradient = info.is_frozen = false;
  return tensor(replaced_->outputs.front());
}

Tensor Graph::input(Shape shape, bool has_gradient) {
  return add_tensor({.shape = shape, .has_gradient = has_gradient});
}

Tensor Graph::table(Axis axis, Table table) {
  const auto known = std::ranges::find_if(tensors_, [&](const TensorInfo& each) {
    return each.shape.axis == axis && each.table == table;
  });
  if (known != tensors_.end()) return tensor(static_cast<int>(known - tensors_.begin()));
  return add_tensor(
      {.shape = {.axis = axis, .element = Element::kInt32}, .table = std::move(table)});
}

// A site is a hash of the node's scope, its kind, and the number of earlier nodes with the same
// two. So adding or fusing nodes of other kinds, or in other scopes, changes no random draw.
uint64_t Graph::next_site(const std::string& kind) {
  const uint64_t name = checksum(scope_ + "/" + kind);
  return RandomKey{name}.derive(namesakes_[name]++).state;
}

Tensor Graph::add(std::string kind, const Arguments& arguments, MakeOp make_op) {
  const uint64_t site = replaced_ != nullptr ? replaced_->site : next_site(kind);
  Node& node =
      nodes_.emplace_back(Node{this, std::move(kind), arguments, make_op, scope_, block_, site});
  node.op = make_op(node);
  for (const Arguments::Entry& entry : node.arguments.entries()) {
    if (!entry.was_read) throw std::logic_error(node.name() + " has no argument " + entry.name);
  }
  return tensor(node.outputs.front());
}

Tensor Graph::sibling(Tensor result, int index) {
  return tensor(nodes_.at(tensors_[result.id].producer).outputs.at(index));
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
  return tensor(last->outputs[last->has_second_result ? 1 : 0]);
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

}  // namespace headroom::graph
