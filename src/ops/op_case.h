#pragma once

#include <functional>

#include "graph/ir/graph.h"
#include "ops/nn/normalization.h"

// How an op describes itself to `selftest` and the tests, which run it on every device.
namespace headroom::ops {

// The graph, inputs and parameters on which an op is tested. The inputs and parameters get random
// values.
class Stage {
 public:
  static constexpr int kBlank = 4;  // This is also the number of labels.

  explicit Stage(int scale_width) : width(scale_width) {}

  Tensor input(graph::Shape shape, bool has_gradient = true);
  Tensor input(int columns) { return input({frames, columns}); }
  Parameter parameter(std::vector<int64_t> shape);
  BatchNormState batch_norm_state();

  int width;
  graph::Graph graph;
  graph::Axis frames = graph.input_axis();
  graph::Axis steps = graph.input_axis();
  Tensor history = graph.input({.axis = steps, .element = graph::Element::kInt32});
  graph::ParameterSet parameters;
  std::vector<Tensor> inputs;
};

struct OpCase {
  const char* name;
  std::function<Tensor(Stage&)> build;
  bool has_gradient = true;
  // The op makes discrete choices among rounded values. In a 16-bit type it is therefore compared
  // with the CPU in that type, and not with float64.
  bool chooses = false;
  // The op's backward pass is meant to differ from the derivative.
  bool bends_gradient = false;
};

}  // namespace headroom::ops
