#include "graph/passes/rewriter.h"

#include <algorithm>
#include <utility>

#include "graph/ir/checker.h"

namespace headroom::graph {

Rewriter::Rewriter(Graph& graph) : graph_(graph), readers_(graph.tensors().size()) {
  for (const Node& node : graph.nodes()) {
    for (const Node::Input& input : node.inputs) ++readers_[input.tensor];
  }
  for (const Graph::Objective& objective : graph.objectives()) ++readers_[objective.tensor];
  for (size_t id = 0; id < readers_.size(); ++id) readers_[id] += graph.tensors()[id].is_output;
}

void Rewriter::apply(Graph& graph, Rule rule) {
  Rewriter rewriter(graph);
  // Replacing a node grows the list for a moment, which would invalidate an iterator.
  const size_t count = graph.nodes_.size();
  for (size_t index = 0; index < count; ++index) {
    if (graph.nodes_[index].op) rule(rewriter, graph.nodes_[index]);
  }
  rewriter.close_gaps();
  check(graph);
}

const Node* Rewriter::sole_source(const Node& reader, std::string_view argument) const {
  const auto& tensor = reader.get<Tensor>(argument);
  if (!tensor || graph_.tensors_[tensor.id].producer < 0) return nullptr;
  const TensorInfo& info = graph_.tensors_[tensor.id];
  const Node& source = graph_.nodes_[info.producer];
  int readers = 0;
  for (const int output : source.outputs) readers += readers_[output];
  const bool can_fuse = readers == 1 && source.outputs.front() == tensor.id &&
                        source.block == reader.block && tensor.shape == info.shape;
  return can_fuse ? &source : nullptr;
}

void Rewriter::replace(const Node& node, uint64_t site, const std::function<void()>& add) {
  const int index = index_of(node);
  const size_t count = graph_.nodes_.size();
  graph_.replaced_ = &node;
  add();
  graph_.replaced_ = nullptr;
  node.require(graph_.nodes_.size() == count + 1, "a pass must replace it with exactly one node");

  Node added = std::move(graph_.nodes_.back());
  graph_.nodes_.pop_back();
  added.scope = node.scope;
  added.block = node.block;
  added.site = site;
  discard_outputs(node, 1);
  readers_.resize(graph_.tensors_.size());
  for (const Node::Input& input : node.inputs) --readers_[input.tensor];
  for (const Node::Input& input : added.inputs) ++readers_[input.tensor];
  for (const int output : added.outputs) graph_.tensors_[output].producer = index;
  graph_.nodes_[index] = std::move(added);
}

void Rewriter::replace(const Node& node, uint64_t site, const Node& pattern,
                       const Arguments& arguments) {
  replace(node, site, [&] { graph_.add(pattern.kind, arguments, pattern.make_op); });
}

const Node* Rewriter::mergeable_source(const Node& reader, std::string_view argument) const {
  const auto& tensor = reader.get<Tensor>(argument);
  const TensorInfo &first = graph_.tensors_[tensor.id],
                   &second = graph_.tensors_[reader.outputs.front()];
  if (first.producer < 0 || reader.inputs.size() > 1 || tensor.shape != first.shape) return nullptr;
  const Node& source = graph_.nodes_[first.producer];
  const bool can_merge = source.outputs.size() == 1 && source.block == reader.block &&
                         first.has_gradient == second.has_gradient &&
                         first.is_frozen == second.is_frozen;
  return can_merge ? &source : nullptr;
}

void Rewriter::merge(const Node& first, const Node& second, const std::function<void()>& add) {
  const int second_index = index_of(second);
  graph_.merged_ = &second;
  replace(first, first.site, add);
  graph_.merged_ = nullptr;
  graph_.nodes_[second_index].op.reset();
  --readers_[second.inputs.front().tensor];
  discard_outputs(second, 1);
}

void Rewriter::remove(const Node& node) {
  graph_.nodes_[index_of(node)].op.reset();
  for (const Node::Input& input : node.inputs) --readers_[input.tensor];
  discard_outputs(node, 0);
}

void Rewriter::discard_outputs(const Node& node, size_t first) {
  for (const int output : std::span(node.outputs).subspan(first)) {
    graph_.tensors_[output].is_removed = true;
    graph_.tensors_[output].producer = -1;
  }
}

void Rewriter::close_gaps() {
  std::erase_if(graph_.nodes_, [](const Node& node) { return !node.op; });
  for (int index = 0; index < std::ssize(graph_.nodes_); ++index) {
    for (const int output : graph_.nodes_[index].outputs) graph_.tensors_[output].producer = index;
  }
}

void run_passes(Graph& graph, std::span<const GraphPass> passes,
                std::span<const std::string> skipped) {
  check(graph);
  for (const GraphPass& pass : passes) {
    if (std::ranges::count(skipped, pass.name) == 0) Rewriter::apply(graph, pass.rule);
  }
}

}  // namespace headroom::graph
