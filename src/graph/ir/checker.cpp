#include "graph/ir/checker.h"

#include <algorithm>
#include <set>

namespace headroom::graph {
namespace {

void check_inputs(const Graph& graph, const Node& node, const std::vector<bool>& is_ready) {
  for (const Arguments::Entry& entry : node.arguments.entries()) {
    const Tensor* tensor = std::get_if<Tensor>(&entry.value);
    if (tensor == nullptr || !*tensor) continue;
    node.require(tensor->graph == &graph, "it reads a tensor of another graph");
    node.require(std::ranges::count(node.inputs, tensor->id, &Node::Input::tensor) > 0,
                 "its op does not declare one of its inputs");
    node.require(is_ready[tensor->id], "it reads a tensor that no earlier node computes");
  }
}

}  // namespace

void check(const Graph& graph) {
  const std::vector<TensorInfo>& tensors = graph.tensors();
  std::vector<bool> is_ready(tensors.size());
  for (size_t id = 0; id < tensors.size(); ++id)
    is_ready[id] = tensors[id].producer < 0 && !tensors[id].is_removed;

  std::set<uint64_t> sites;
  std::set<int> blocks;
  for (int index = 0; index < std::ssize(graph.nodes()); ++index) {
    const Node& node = graph.nodes()[index];
    check_inputs(graph, node, is_ready);
    for (const int output : node.outputs) {
      node.require(!is_ready[output] && tensors[output].producer == index,
                   "another node computes one of its outputs");
      is_ready[output] = true;
    }
    node.require(sites.insert(node.site).second, "another node has the same random numbers");
    if (node.block >= 0 && (index == 0 || graph.nodes()[index - 1].block != node.block))
      node.require(blocks.insert(node.block).second, "other nodes interrupt its block");
  }

  for (size_t id = 0; id < tensors.size(); ++id) {
    if (tensors[id].is_output && !is_ready[id])
      throw std::logic_error("no node computes the output %" + std::to_string(id));
  }
  for (const Graph::Objective& objective : graph.objectives()) {
    if (!is_ready[objective.tensor]) throw std::logic_error("no node computes an objective");
  }
}

}  // namespace headroom::graph
