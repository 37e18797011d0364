#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "ops/nn/normalization.h"

namespace headroom::selftest {

using graph::Parameter;
using graph::Tensor;

// How large a trial's tensors are.
struct Scale {
  int width;  // A multiple of 6.
  std::vector<int> frames, labels, group_sizes;
  int64_t tile_bytes;
  uint64_t seed = 0;  // Of its random values.

  // Unaligned, with a single frame, no labels, and many tiles.
  static Scale awkward();
  // Aligned, and wider and longer than any team, slab or chunk.
  static Scale large();
};

// What an op is tried on. Its inputs and parameters get random values.
class Stage {
 public:
  static constexpr int kBlank = 4;  // And the number of labels.

  explicit Stage(int scale_width) : width(scale_width) {}

  Tensor input(graph::Shape shape, bool has_gradient = true);
  Tensor input(int columns) { return input({frames, columns}); }
  Parameter parameter(std::vector<int64_t> shape);
  ops::BatchNormState batch_norm_state();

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
  // It chooses among values that it has rounded, so in a narrow type its reference is the CPU's.
  bool chooses = false;
  // Its backward pass is meant to differ from the derivative.
  bool bends_gradient = false;
};

// Every op, in every variant. One entry here gets an op checked on each device, and its gradient
// checked by finite differences.
const std::vector<OpCase>& op_cases();
// Those that only Zipformer and the pruned transducer use; they are among op_cases().
std::vector<OpCase> zipformer_cases();

using Values = std::vector<std::vector<double>>;

// One op at one scale, which can run anywhere.
class Trial {
 public:
  Trial(const OpCase& op, Scale scale);

  // For each input and then each parameter.
  Values arguments;
  // The backward pass differentiates the result's sum with these weights.
  std::vector<double> weights;

  struct Outcome {
    std::vector<double> result;
    Values gradients;  // As the arguments; empty for one that has none.
    std::vector<double> tallies;
  };
  // With guards round every buffer.
  Outcome run(Device& device, DType type, bool backward = true) const;

  // Makes all values exact in both narrow types, so that each starts from the same ones.
  void round_to_narrow();

 private:
  graph::BatchShape shape() const;

  Scale scale_;
  RandomKey key_;
  Stage stage_;
  Tensor result_, weights_;
};

// max |found - expected|, over max |expected| or `floor`. It is infinite if either has a NaN.
double relative_error(std::span<const double> found, std::span<const double> expected,
                      double floor);

}  // namespace headroom::selftest
