#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "graph/ir/arguments.h"

namespace headroom::graph {

class Context;
struct Node;

enum class Pass { kForward, kBackward };

// The code that runs a node. Its constructor takes the Node, reads the arguments from it, and
// declares to it everything that the op will touch.
class Op {
 public:
  virtual ~Op() = default;

  virtual void forward(Context& context) const = 0;
  // Writes the gradient of each input that has one, and adds to the gradients of its parameters.
  virtual void backward(Context& /*context*/) const {
    throw std::logic_error("this op has no gradient");
  }
  // Measures the workspace, by making on `memory` the same allocations that the pass will make on
  // Context::workspace.
  virtual void measure_workspace(Carver& /*memory*/, const Sizes& /*sizes*/, Pass /*pass*/) const {}
  // The same for Context::carried, the memory that it keeps from one chunk of so many streams to
  // the next.
  virtual void measure_carried(Carver& /*memory*/, int /*streams*/, DType /*type*/) const {}
};

using MakeOp = std::unique_ptr<Op> (*)(Node&);

// What an op's backward pass does with an input or with its result.
struct Backward {
  bool reads = false;        // It reads the tensor's value.
  bool accumulates = false;  // It can add to a gradient that is already there.
  bool passes = false;       // The input's gradient equals the result's, and the program copies it.
};

struct Node {
  struct Input {
    int tensor;
    Backward backward;
  };

  // What the node is.
  Graph* graph;
  std::string kind;
  Arguments arguments;
  MakeOp make_op;
  std::string scope;
  int block;      // The recomputable block that it is in, or -1.
  uint64_t site;  // Identifies its random stream. It is derived from the scope and the kind.

  // What its op has declared.
  std::vector<Input> inputs;
  std::vector<int> outputs;  // The result comes first.
  std::vector<Parameter> parameters;
  std::vector<Axis> axes;  // Axes that its kernels index, although none of its tensors has them.
  bool backward_reads_result = false;
  bool result_is_input = false;
  bool has_second_result = false;
  bool skips_frozen_gradients = false;  // Its op never asks for a frozen parameter's gradient.
  // Its op sets this parameter's gradient, unless Context::accumulates says to add to it.
  Parameter overwrites;
  // The case of selftest::override_cases() that checks the hand-written kernels for these sizes.
  std::string override_case;
  std::optional<FastPathSizes> fast_path;  // Set where a GPU may leave the op to a library.
  std::unique_ptr<Op> op;

  template <class Type>
  const Type& get(std::string_view argument) const {
    return arguments.get<Type>(argument);
  }

  // These declare an argument and return it. An absent tensor or parameter declares nothing.
  Tensor input(std::string_view argument, Backward backward = {});
  Parameter parameter(std::string_view argument);

  Axis use(Axis axis) { return axes.emplace_back(axis); }
  Tensor result(Shape shape, Backward backward = {});
  // For an op that changes only the gradient. The result is the input's own memory, the forward
  // pass is never called, and the backward pass edits the result's gradient in place.
  Tensor input_as_result(std::string_view argument, bool backward_reads);
  // Output 1, which is computed from the result and has a gradient too.
  // The op's backward pass must first take that gradient back to the result, and add it to the
  // result's own gradient in place.
  // Only Rewriter::merge makes such a node.
  Tensor second_result();
  // A further output, after the result. The backward pass may read it, and it has no gradient.
  Tensor saved(Shape shape);

  // The gradients of frozen parameters go to scratch memory at the start of the backward pass's
  // workspace. So no op needs a special case for them, though an op may skip that work.
  Pointer take_unwanted_gradients(Carver& memory, DType type) const;

  // Throws unless the op's arguments fit together.
  void require(bool condition, const char* what) const;
  std::string name() const { return scope.empty() ? kind : kind + " in " + scope; }
};

}  // namespace headroom::graph
