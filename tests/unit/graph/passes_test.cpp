#include <gmock/gmock.h>

#include "device/cpu/cpu_device.h"
#include "graph/ir/checker.h"
#include "graph/ir/printer.h"
#include "ops/fusions.h"
#include "ops/nn/linear.h"
#include "ops/nn/pointwise.h"
#include "selftest/trial.h"
#include "tests/unit/graph/random_network.h"

namespace headroom::graph {
namespace {

using ops::Stage;
using selftest::Trial;
using testing::HasSubstr;
using testing::ThrowsMessage;

// Switches off the passes in `skipped`, on seeded random graphs.
void expect_same_results_without(const std::vector<std::string>& skipped) {
  const auto device = open_cpu(1);
  int changed_graphs = 0;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const ops::OpCase network{
        "", [&](Stage& s) { return random_network(s, RandomKey{}.derive(seed)); }};
    const Trial with(network, selftest::Scale::awkward());
    const Trial without(network, selftest::Scale::awkward(), skipped);
    changed_graphs +=
        to_text(with.graph(), ParameterSet()) != to_text(without.graph(), ParameterSet());
    const Trial::Outcome found = with.run(*device, DType::kF64);
    const Trial::Outcome expected = without.run(*device, DType::kF64);
    EXPECT_LE(selftest::relative_error(found.result, expected.result, 1), 1e-10) << "seed " << seed;
    for (size_t i = 0; i < found.gradients.size(); ++i) {
      EXPECT_LE(selftest::relative_error(found.gradients[i], expected.gradients[i], 1), 1e-10)
          << "seed " << seed << ", argument " << i;
    }
  }
  EXPECT_GE(changed_graphs, 5) << "too few of the graphs gave the pass any work";
}

TEST(Passes, EachLeavesTheResultsAndTheGradientsTheSame) {
  std::vector<std::string> all;
  for (const GraphPass& pass : ops::fusions()) {
    SCOPED_TRACE(pass.name);
    expect_same_results_without({pass.name});
    all.emplace_back(pass.name);
  }
  expect_same_results_without(all);
}

// A feed-forward layer, as a model would write it.
struct FeedForward {
  FeedForward() {
    const Parameter weight = parameters.add("weight", {4, 4}, Initializer::constant(1));
    const Parameter bias = parameters.add("bias", {4}, Initializer::constant(0));
    const Tensor x = graph.input({graph.input_axis(), 4}, true);
    const Graph::Scope scope(graph, "layer", true);
    hidden = ops::activate(ops::linear(x, weight, bias), ops::Activation::kSilu);
    graph.output(ops::dropout(hidden, 0.25));
  }

  ParameterSet parameters;
  Graph graph;
  Tensor hidden;
};

TEST(Printer, ShowsWhatThePassesHaveDone) {
  FeedForward layer;
  run_passes(layer.graph, ops::fusions());
  EXPECT_EQ(to_text(layer.graph, layer.parameters), R"(axis3 = input lengths 0
%0: [axis3, 4] = input
layer (block 0):
  %1: [axis3, 4] = linear(x=%0, weight=weight)
  %3: [axis3, 4] = activation(x=%1, bias=bias, activation=silu, dropout=0.25, scale=1)
)");
}

TEST(Passes, KeepATensorThatIsAnOutput) {
  FeedForward layer;
  layer.graph.output(layer.hidden);
  run_passes(layer.graph, ops::fusions());
  EXPECT_EQ(layer.graph.nodes().back().kind, "dropout");
  EXPECT_FALSE(layer.graph.tensors()[layer.hidden.id].is_removed);
}

TEST(Checker, CatchesAPassThatRemovesANodeWhichIsStillRead) {
  FeedForward layer;
  const auto remove_linear = [](Rewriter& rewriter, const Node& node) {
    if (node.kind == "linear") rewriter.remove(node);
  };
  EXPECT_THAT([&] { Rewriter::apply(layer.graph, remove_linear); },
              ThrowsMessage<std::logic_error>(HasSubstr("activation in layer")));
}

TEST(Checker, CatchesAPassThatGivesTwoNodesTheSameRandomNumbers) {
  FeedForward layer;
  const auto share_site = [](Rewriter& rewriter, const Node& node) {
    if (node.kind == "dropout")
      rewriter.replace(node, node.graph->nodes().front().site, node, node.arguments);
  };
  EXPECT_THAT([&] { Rewriter::apply(layer.graph, share_site); },
              ThrowsMessage<std::logic_error>(HasSubstr("the same random numbers")));
}

TEST(RandomNumbers, OfANodeDoNotDependOnOtherScopes) {
  const auto site_after = [](int earlier_nodes) {
    Stage stage(6);
    Tensor x = stage.input(stage.width);
    for (int i = 0; i < earlier_nodes; ++i) x = ops::dropout(x, 0.5);
    const Graph::Scope scope(stage.graph, "layer");
    ops::dropout(x, 0.5);
    return stage.graph.nodes().back().site;
  };
  EXPECT_EQ(site_after(0), site_after(3));
}

}  // namespace
}  // namespace headroom::graph
