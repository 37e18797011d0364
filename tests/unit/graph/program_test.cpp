#include <gtest/gtest.h>

#include "device/cpu/cpu_device.h"
#include "graph/runtime/context.h"
#include "ops/nn/linear.h"
#include "ops/nn/pointwise.h"
#include "selftest/trial.h"

namespace headroom::graph {
namespace {

using selftest::Stage;

// Blocks of ops that take any earlier tensor, so that gradients fan in and lifetimes cross.
Tensor random_network(Stage& stage, RandomKey key) {
  uint32_t counter = 0;
  std::vector<Tensor> tensors = {stage.input(stage.width)};
  const auto any = [&] { return tensors[key.below(tensors.size(), counter++)]; };
  for (int block = 0; block < 4; ++block) {
    const Graph::Scope scope(stage.graph, std::to_string(block), true);
    for (int op = 0; op < 5; ++op) {
      const Tensor x = key.below(2, counter++) == 0 ? tensors.back() : any();
      const Tensor other = any();
      switch (key.below(4, counter++)) {
        case 0:
          tensors.push_back(ops::linear(x, stage.parameter({stage.width, stage.width})));
          break;
        case 1: tensors.push_back(ops::activate(x, ops::Activation::kTanh, 0.1)); break;
        case 2:
          tensors.push_back(
              ops::glu(ops::linear(x, stage.parameter({2 * stage.width, stage.width}))));
          break;
        default: tensors.push_back(ops::residual(x, other, 0.1, 0.5));
      }
    }
  }
  Tensor sum = tensors.back();
  for (size_t i = 0; i + 1 < tensors.size(); i += 3) sum = ops::residual(tensors[i], sum);
  return sum;
}

TEST(Program, DifferentiatesRandomNetworks) {
  const auto device = open_cpu(1);
  for (uint64_t seed = 0; seed < 30; ++seed) {
    selftest::Trial trial(
        {"", [&](Stage& s) { return random_network(s, RandomKey{}.derive(seed)); }},
        selftest::Scale::awkward());
    const selftest::Trial::Outcome here = trial.run(*device, DType::kF64);
    double predicted = 0, measured = 0;
    for (size_t a = 0; a < trial.arguments.size(); ++a) {
      for (size_t i = 0; i < trial.arguments[a].size(); ++i) {
        const double step = 1e-8 * RandomKey{}.derive(a).normal(i);
        trial.arguments[a][i] += step;
        predicted += step * here.gradients[a][i];
      }
    }
    const std::vector<double> there = trial.run(*device, DType::kF64, false).result;
    for (size_t i = 0; i < there.size(); ++i)
      measured += trial.weights[i] * (there[i] - here.result[i]);
    EXPECT_NEAR(measured * 1e8, predicted * 1e8, 1e-3) << "seed " << seed;
  }
}

TEST(Layout, NeverOverlapsWhatIsAliveTogether) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const RandomKey key = RandomKey{}.derive(seed);
    Stage stage(2 + static_cast<int>(key.below(90, 1000)));
    stage.graph.differentiate(random_network(stage, key));
    const Program program(stage.graph, {true, static_cast<int>(seed % 5)});
    const Layout layout(program, {{2}, {{1 + static_cast<int>(key.below(300, 1001)), 7}, {1, 1}}},
                        {});
    const std::vector<Buffer>& buffers = program.buffers();
    for (int a = 0; a < std::ssize(buffers); ++a) {
      ASSERT_LE(layout.buffer(a).end(), layout.bytes());
      for (int b = 0; b < a; ++b) {
        const bool in_turn =
            !buffers[a].is_input && !buffers[b].is_input &&
            (buffers[a].last < buffers[b].first || buffers[b].last < buffers[a].first);
        const bool apart = layout.buffer(a).end() <= layout.buffer(b).offset ||
                           layout.buffer(b).end() <= layout.buffer(a).offset;
        ASSERT_TRUE(in_turn || apart) << "seed " << seed;
      }
    }
  }
}

TEST(Layout, ReusesTheMemoryOfDeadTensors) {
  Stage stage(256);
  Tensor x = stage.input(stage.width);
  for (int i = 0; i < 20; ++i) x = ops::activate(x, ops::Activation::kSilu);
  const Program program(stage.graph, {});
  const Layout layout(program, {{1}, {{100}, {1}}}, {});
  EXPECT_EQ(layout.bytes() - layout.input_bytes(), 2 * 100 * 256 * 4);
}

struct Overrun final : Op {
  Overrun(Node& node, Tensor x) : y(node.result(x.shape)) {}
  void forward(Context& c) const override {
    c.device().zero(c.value(y).data, y.shape.bytes(c.sizes()) + 1);
  }
  Tensor y;
};

TEST(Execution, GuardsCatchAnOverrunOfOneByte) {
  const selftest::Trial trial(
      {"", [](Stage& s) { return s.graph.add<Overrun>("overrun", s.input(s.width)); }, false},
      selftest::Scale::awkward());
  EXPECT_THROW(trial.run(*open_cpu(1), DType::kF32), std::logic_error);
}

}  // namespace
}  // namespace headroom::graph
