#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "device/fast_paths.h"
#include "graph/ir/parameters.h"
#include "graph/ir/tensor.h"

namespace headroom::graph {

class Context;

enum class Pass { kForward, kBackward };

// One step of a graph. Its constructor takes a Node, and tells it all that the op will touch.
class Op {
 public:
  virtual ~Op() = default;

  virtual void forward(Context& context) const = 0;
  // Writes the gradient of each input that has one, and adds to those of its parameters.
  virtual void backward(Context& /*context*/) const {
    throw std::logic_error("this op has no gradient");
  }
  // Takes from `memory` what the pass will take from Context::workspace.
  virtual void measure_workspace(Carver& /*memory*/, const Sizes& /*sizes*/, Pass /*pass*/) const {}
};

// What an op's backward pass does with an input or its result.
struct Backward {
  bool reads = false;        // Its value.
  bool accumulates = false;  // It can add to a gradient that is already there.
  bool passes = false;       // Its gradient is the result's; the graph sees to that.
};

struct Node {
  struct Input {
    int tensor;
    Backward backward;
  };

  Graph* graph;
  std::string scope, kind;
  int block;  // The recomputable block that it is in, or -1.
  int site;   // Sets its random numbers apart from those of the others.
  std::vector<Input> inputs;
  std::vector<int> outputs;  // The result first.
  bool backward_reads_result = false;
  bool result_is_input = false;
  std::vector<Parameter> parameters;
  std::optional<FastPathSizes> fast_path;  // Where a GPU may leave the op to a library.
  std::unique_ptr<Op> op;

  // An absent tensor or parameter is passed over.
  Tensor input(Tensor tensor, Backward backward = {});
  Parameter use(Parameter parameter);
  Tensor result(Shape shape, Backward backward = {});
  // Both at once, for an op that changes only the gradient: the result is the input's own memory,
  // the forward pass is never called, and the backward pass edits the result's gradient in place.
  Tensor input_as_result(Tensor tensor, bool backward_reads);
  // A further output, after the result. The backward pass may read it; it has no gradient.
  Tensor saved(Shape shape);

  // Scratch, at the start of the backward pass's workspace, for the gradients of frozen parameters.
  // So no op needs a case for them, though one that gains by it can skip the work.
  Pointer take_unwanted_gradients(Carver& memory, DType type) const;

  // Throws unless the op's arguments fit together.
  void require(bool condition, const char* what) const;
  std::string name() const { return scope.empty() ? kind : kind + " in " + scope; }
};

}  // namespace headroom::graph
