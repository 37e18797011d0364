#include <gtest/gtest.h>

#include "device/cpu/cpu_device.h"
#include "graph/runtime/context.h"
#include "ops/nn/pointwise.h"
#include "selftest/trial.h"
#include "tests/unit/graph/random_network.h"

namespace headroom::graph {
namespace {

using selftest::Stage;

TEST(Program, DifferentiatesRandomNetworks) {
  const auto device = open_cpu(1);
  for (uint64_t seed = 0; seed < 30; ++seed) {
    selftest::Trial trial(
        {"", [&](Stage& s) { return random_network(s, RandomKey{}.derive(seed)); }},
        selftest::Scale::awkward());
    const selftest::Trial::Outcome here = trial.run(*device, DType::kF64);
    double predicted = 0, measured = 0;
    for (size_t a = 0; a < trial.arguments.size(); ++a) {
      for (size_t i = 0; i < here.gradients[a].size(); ++i) {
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
  explicit Overrun(Node& node) : y(node.result(node.input("x").shape)) {}
  void forward(Context& c) const override {
    c.device().zero(c.value(y).data, y.shape.bytes(c.sizes()) + 1);
  }
  Tensor y;
};

TEST(Execution, GuardsCatchAnOverrunOfOneByte) {
  const selftest::Trial trial({"",
                               [](Stage& s) {
                                 return s.graph.add<Overrun>("overrun", {{"x", s.input(s.width)}});
                               },
                               false},
                              selftest::Scale::awkward());
  EXPECT_THROW(trial.run(*open_cpu(1), DType::kF32), std::logic_error);
}

}  // namespace
}  // namespace headroom::graph
