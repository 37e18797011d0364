#pragma once

#include <deque>
#include <functional>
#include <map>
#include <span>

#include "graph/ir/op.h"

namespace headroom::graph {

// Integers that the host writes for each micro-batch. `fill` computes them from the lengths of the
// `source` axis; without it, they are the `constants`.
struct Table {
  const char* name = "constants";
  void (*fill)(const Sizes& sizes, Axis source, std::span<int32_t> values) = nullptr;
  Axis source;
  std::vector<int32_t> constants;

  bool operator==(const Table&) const = default;
};

struct TensorInfo {
  Shape shape;
  int producer = -1;  // The index of a node. Inputs and tables have none.
  bool has_gradient = false;
  bool is_frozen = false;  // It has no gradient only because the weights before it are frozen.
  bool is_output = false;
  // A pass has fused it away. Its entry stays, so that the other tensors keep their ids.
  bool is_removed = false;
  std::optional<Table> table;
};

// A computation over symbolic lengths. It is built once, and serves every micro-batch.
class Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  static Axis utterances() { return {0}; }     // A row for each utterance.
  static Axis group_members() { return {1}; }  // The same rows, in a part for each group.
  static Axis groups() { return {2}; }         // A row for each group.

  // Makes the graph compute `count` copies (views) of every utterance, next to each other in its
  // group. Ops and axes treat each view as a separate utterance.
  void set_views(int count) { views_ = count; }
  int views() const { return views_; }

  // For layers whose dropout is not a part of their family's design, such as adapters.
  void set_training(bool is_training) { is_training_ = is_training; }
  bool is_training() const { return is_training_; }

  // Adds an axis whose lengths are the next list in BatchShape::lengths.
  Axis input_axis();
  // Asking twice for the same lengths gives the same axis.
  Axis derived_axis(AffineLength length);
  Axis computed_axis(ComputedLength length);
  // For storage that kernels index only by its offsets, such as a lattice.
  Axis storage_axis(Length length);
  // An axis with one part for the whole micro-batch.
  Axis batch_axis(Length length);

  // Adds a tensor whose values the caller supplies for each execution.
  Tensor input(Shape shape, bool has_gradient = false);
  // Asking twice for the same table gives the same tensor.
  Tensor table(Axis axis, Table table);
  // Keeps the tensor, and an input's gradient, until the end of the program. No pass removes it.
  Tensor output(Tensor tensor);
  // Adds sum(weights * tensor) to what the backward pass differentiates. Returns `weights`, a new
  // input.
  Tensor differentiate(Tensor tensor);

  // Adds a node that the Op class `Kind` runs, and returns its result.
  template <class Kind>
  Tensor add(std::string kind, const Arguments& arguments) {
    return add(std::move(kind), arguments,
               [](Node& node) -> std::unique_ptr<Op> { return std::make_unique<Kind>(node); });
  }
  Tensor add(std::string kind, const Arguments& arguments, MakeOp make_op);
  // Returns output `index` of the node that computes `result`. The result itself is output 0.
  Tensor sibling(Tensor result, int index);

  // Names the nodes that are added while it lives. A recomputable scope is a block, whose inner
  // tensors a program may drop and compute again. Blocks do not nest.
  class Scope {
   public:
    Scope(Graph& graph, std::string name, bool recomputable = false);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Graph& graph_;
    std::string outer_scope_;
    int outer_block_;
  };

  // The last result of the last node in the scope of this name.
  Tensor result_of(const std::string& scope);

  struct Objective {
    int tensor, weights;
  };
  const std::vector<AxisInfo>& axes() const { return axes_; }
  const std::vector<TensorInfo>& tensors() const { return tensors_; }
  const std::deque<Node>& nodes() const { return nodes_; }
  const std::vector<Objective>& objectives() const { return objectives_; }
  int blocks() const { return blocks_; }

 private:
  friend struct Node;
  friend class Rewriter;

  Axis add_axis(const AxisInfo& info);
  Tensor add_tensor(TensorInfo info);
  Tensor add_output(Shape shape, bool is_result);
  Tensor tensor(int id) { return {this, id, tensors_[id].shape}; }
  uint64_t next_site(const std::string& kind);

  std::vector<AxisInfo> axes_;
  std::vector<TensorInfo> tensors_;
  std::deque<Node> nodes_;
  std::vector<Objective> objectives_;
  int input_axes_ = 0, blocks_ = 0, block_ = -1, views_ = 1;
  bool is_training_ = false;
  std::string scope_;
  std::map<uint64_t, int> namesakes_;  // How many nodes have each pair of scope and kind.
  const Node* replaced_ = nullptr;     // The node that a pass is replacing, or null.
  const Node* merged_ = nullptr;  // The node whose result the replacement also computes, or null.
};

}  // namespace headroom::graph
