#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "ops/op_case.h"

namespace headroom::selftest {

using graph::Parameter;
using graph::Tensor;
using ops::OpCase;
using ops::Stage;

// How large a trial's tensors are.
struct Scale {
  int width;  // A multiple of 6.
  std::vector<int> frames, labels, group_sizes;
  int64_t tile_bytes;
  uint64_t seed = 0;  // Of its random values.

  // Edge cases: an unaligned width, an utterance of one frame and no labels, and many tiles.
  static Scale awkward();
  // Aligned, and wider and longer than any team, slab or chunk.
  static Scale large();
};

// Every op, in every variant. One entry here gets an op checked on each device, and its gradient
// checked by finite differences.
const std::vector<OpCase>& op_cases();
using Values = std::vector<std::vector<double>>;

// One op at one scale, which can run anywhere.
class Trial {
 public:
  // The graph goes through all the fusion passes, except those that `skipped_passes` names.
  Trial(const OpCase& op, Scale scale, const std::vector<std::string>& skipped_passes = {});

  const graph::Graph& graph() const { return stage_.graph; }

  // For each input and then each parameter.
  Values arguments;
  // The backward pass differentiates the result's sum with these weights.
  std::vector<double> weights;

  struct Outcome {
    std::vector<double> result;
    Values gradients;  // In the order of `arguments`; empty for one that has no gradient.
    std::vector<double> tallies;
  };
  // Runs with guard bytes around every buffer, to catch writes out of bounds.
  Outcome run(Device& device, DType type, bool backward = true) const;

  // Rounds all values to be exact in both bf16 and fp16, so that every type starts from the same
  // inputs.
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
