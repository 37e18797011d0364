#pragma once

#include <functional>
#include <span>
#include <string>

#include "graph/ir/graph.h"

namespace headroom::graph {

// Changes a graph in place. The tensors that remain keep their ids, so a model's handles stay
// valid.
class Rewriter {
 public:
  // A rule looks at one node, and may replace it and the nodes that feed it.
  using Rule = void (*)(Rewriter& rewriter, const Node& node);

  // Applies the rule to each node in order, and then checks the graph.
  static void apply(Graph& graph, Rule rule);

  // The node whose result is this argument of `reader`. Null unless the two can be fused: they
  // must be in the same block, and nothing else may read what that node computes.
  const Node* sole_source(const Node& reader, std::string_view argument) const;

  // Calls `add`, which must add exactly one node. That node takes the place, the result and the
  // scope of `node`, and draws the random numbers of `site`. `node` then refers to it.
  void replace(const Node& node, uint64_t site, const std::function<void()>& add);
  // The same, where the new node is of the kind of `pattern`, with these arguments.
  void replace(const Node& node, uint64_t site, const Node& pattern, const Arguments& arguments);
  // The node whose result is this argument of `reader`, if `merge` can join the two.
  const Node* mergeable_source(const Node& reader, std::string_view argument) const;
  // Like `replace` for `first`, where the new node also has the result of `second` as its second
  // result.
  void merge(const Node& first, const Node& second, const std::function<void()>& add);

  // Deletes the node. No remaining node may read its outputs.
  void remove(const Node& node);

 private:
  explicit Rewriter(Graph& graph);
  int index_of(const Node& node) const { return graph_.tensors_[node.outputs.front()].producer; }
  void discard_outputs(const Node& node, size_t first);
  void close_gaps();

  Graph& graph_;
  // The number of readers of each tensor. Being an output or an objective counts as one.
  std::vector<int> readers_;
};

// A rewrite that leaves the graph's results the same, apart from rounding.
struct GraphPass {
  const char* name;
  Rewriter::Rule rule;
};

// Runs the passes in order, except those that `skipped` names.
void run_passes(Graph& graph, std::span<const GraphPass> passes,
                std::span<const std::string> skipped = {});

}  // namespace headroom::graph
