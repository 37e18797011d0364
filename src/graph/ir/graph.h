#pragma once

#include <deque>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "graph/ir/op.h"

namespace headroom::graph {

struct AxisInfo {
  enum class Parts { kUtterances, kGroups, kOne };
  Parts parts;
  std::function<int64_t(const BatchShape&, const Sizes&, int part)> length;
  bool indexed;  // Kernels can ask which part a row is in.
};

struct TensorInfo {
  using Fill = std::function<void(const Sizes&, std::span<int32_t>)>;
  Shape shape;
  int producer = -1;  // A node; inputs have none.
  bool has_gradient = false;
  bool is_frozen = false;  // It has no gradient only because the weights before it are frozen.
  bool is_output = false;
  Fill fill;  // For a table.
};

// A computation over symbolic lengths. It is built once, and serves every micro-batch.
class Graph {
 public:
  using Length = std::function<int64_t(const Sizes&, int utterance)>;

  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  static Axis utterances() { return {0}; }     // A row for each utterance.
  static Axis group_members() { return {1}; }  // The same rows, in a part for each group.
  static Axis groups() { return {2}; }         // A row for each group.
  // Computes every utterance so many times, side by side in its group. To ops, and on every axis,
  // each of these views is an utterance.
  void set_views(int count) { views_ = count; }
  int views() const { return views_; }

  // Its lengths are the next of BatchShape::lengths.
  Axis input_axis();
  Axis derived_axis(Length length);
  // For storage that kernels index only by its offsets, such as a lattice.
  Axis storage_axis(Length length);
  // With one part for the whole micro-batch.
  Axis batch_axis(std::function<int64_t(const Sizes&)> length);

  // The caller of the executor gives its values.
  Tensor input(Shape shape, bool has_gradient = false);
  // Integers that follow from the sizes.
  Tensor table(Axis axis, TensorInfo::Fill fill);
  // Keeps the tensor, and an input's gradient, until the end of the program.
  Tensor output(Tensor tensor);
  // Adds sum(weights * tensor) to what the backward pass differentiates. Returns `weights`, a new
  // input.
  Tensor differentiate(Tensor tensor);

  template <class Kind, class... Arguments>
  Tensor add(std::string kind, Arguments&&... arguments) {
    Node& node = nodes_.emplace_back(Node{this, scope_, std::move(kind), block_, sites_++});
    node.op = std::make_unique<Kind>(node, std::forward<Arguments>(arguments)...);
    return tensor(node.outputs.front());
  }

  // The next node draws what the first one would. For after nodes that draw nothing.
  void restart_sites() { sites_ = 0; }

  // Names the nodes added while it lives. A recomputable scope is a block, whose inner tensors a
  // program may drop and compute again; blocks do not nest.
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
  // The result of the last node in the scope of this name.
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
  Axis add_axis(AxisInfo info);
  Tensor add_tensor(TensorInfo info);
  Tensor tensor(int id) { return {this, id, tensors_[id].shape}; }

  std::vector<AxisInfo> axes_;
  std::vector<TensorInfo> tensors_;
  std::deque<Node> nodes_;
  std::vector<Objective> objectives_;
  int input_axes_ = 0, blocks_ = 0, block_ = -1, sites_ = 0, views_ = 1;
  std::string scope_;
};

}  // namespace headroom::graph
