#pragma once

#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace headroom::graph {

// Memory for one value or gradient, from the first instruction that uses it to the last.
struct Buffer {
  int tensor;  // The tensor whose shape the buffer has.
  bool is_input = false;
  int first = -1, last = -1;
};

struct Binding {
  enum class Access { kRead, kWrite, kAccumulate };
  int tensor;
  bool is_gradient;
  int buffer;
  Access access;
};

struct Instruction {
  // kMoveGradient copies or adds a gradient from the first binding to the second.
  enum class Kind { kForward, kBackward, kMoveGradient };
  Kind kind;
  int node;  // -1 where an objective's weights become its gradient.
  std::vector<Binding> bindings;
  std::vector<int> born, dying;  // The buffers whose lifetimes begin and end here.
  bool finishes_sums = false;    // After it, no sum is left pending: see kernels/pending_sums.h.
};

// A graph's forward pass and, by reverse-mode differentiation, its backward pass, as a straight
// list of instructions with the lifetime of every buffer. It does not depend on lengths.
class Program {
 public:
  struct Options {
    bool backward = false;
    // This many blocks, from the first on, keep only their inputs, and run forward again before
    // their backward pass.
    int recomputed_blocks = 0;
  };

  Program(const Graph& graph, Options options);

  const Graph& graph() const { return graph_; }
  const Options& options() const { return options_; }
  const std::vector<Instruction>& instructions() const { return instructions_; }
  const std::vector<Buffer>& buffers() const { return buffers_; }

  // The buffers of an input or output, and of an input's gradient; -1 where there is none.
  int value_buffer(int tensor) const { return values_[tensor]; }
  int gradient_buffer(int tensor) const { return gradients_[tensor]; }

  // Whether a kernel may read the axis's offsets, which must then be on the device.
  bool uses(Axis axis) const { return axis_is_used_[axis.id]; }

  // The first instruction of the backward pass.
  int backward_start() const { return backward_start_; }
  // The parameters whose gradients need no clearing, because one instruction overwrites each.
  std::vector<Parameter> overwritten_gradients() const;

  // The instruction after which the flat gradient is complete from `offset` on, or -1.
  int last_use_of_gradients_from(int64_t offset) const;

  std::string describe(int instruction) const;

 private:
  int new_buffer(int tensor);
  void emit(Instruction instruction);
  void emit_forward(int node, std::vector<int>& values);
  void emit_backward_pass();
  void emit_backward(int node, const std::vector<int>& values);
  void add_gradient(int node, int tensor, int from);
  void settle_lifetimes();
  void choose_where_sums_finish();
  bool has_incoming_gradient(const Node& node) const;

  const Graph& graph_;
  Options options_;
  std::vector<Instruction> instructions_;
  std::vector<Buffer> buffers_;
  std::vector<int> values_, gradients_;  // By tensor.
  std::vector<bool> axis_is_used_;
  int backward_start_ = 0;
};

}  // namespace headroom::graph
