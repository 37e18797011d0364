// wav2vec 2.0's random draws and its pre-training loss, against their definitions.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <set>

#include "device/cpu/cpu_device.h"
#include "graph/runtime/execution.h"
#include "ops/loss/contrastive_loss.h"
#include "ops/masks/layer_drop.h"
#include "ops/masks/span_mask.h"
#include "ops/nn/gradient_modifiers.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/quantizer.h"

namespace headroom::ops {
namespace {

using graph::Element;
using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::Pointwise;
using Vector = std::vector<double>;

class Wav2Vec2Ops : public testing::Test {
 protected:
  Tensor input(graph::Shape shape, Vector values) {
    const Tensor tensor = graph.output(graph.input(shape, shape.element == Element::kModel));
    inputs_.emplace_back(tensor, std::move(values));
    return tensor;
  }
  Tensor table(int width, const std::vector<int32_t>& values) {
    const Tensor tensor = graph.input({frames, width, 1, Element::kInt32});
    tables_.emplace_back(tensor, values);
    return tensor;
  }
  void differentiate(Tensor tensor, Vector weights) {
    inputs_.emplace_back(graph.differentiate(tensor), std::move(weights));
  }

  // As one group, in float64.
  graph::Execution& run(const std::vector<int>& lengths, uint64_t step = 0) {
    program_.emplace(graph, graph::Program::Options{true});
    layout_.emplace(*program_, graph::BatchShape{{static_cast<int>(lengths.size())}, {lengths}},
                    graph::Platform{DeviceKind::kCpu, DType::kF64});
    execution_ = std::make_unique<graph::Execution>(state_, *layout_, arena_);
    graph::Execution& execution = *execution_;
    for (const auto& [tensor, values] : inputs_) execution.set(tensor, values);
    for (const auto& [tensor, values] : tables_)
      std::copy(values.begin(), values.end(), execution.input<int32_t>(tensor).begin());
    for (size_t i = 0; i < lengths.size(); ++i)
      execution.utterance_keys()[i] = RandomKey{}.derive(i);
    execution.run(RandomKey{}.derive(step));
    return execution;
  }
  std::vector<int> integers(const Tensor& tensor) const {
    std::vector<int> values;
    for (const float bits : execution_->value<float>(tensor))
      values.push_back(std::bit_cast<int>(bits));
    return values;
  }

  graph::Graph graph;
  graph::Axis frames = graph.input_axis();

 private:
  std::unique_ptr<Device> device_ = open_cpu(1);
  graph::ModelState state_{*device_, graph::ParameterSet(), DType::kF64, true};
  graph::Arena arena_{*device_};
  std::vector<std::pair<Tensor, Vector>> inputs_;
  std::vector<std::pair<Tensor, std::vector<int32_t>>> tables_;
  std::optional<graph::Program> program_;
  std::optional<graph::Layout> layout_;
  std::unique_ptr<graph::Execution> execution_;
};

TEST_F(Wav2Vec2Ops, SpansCoverHalfOfTheFramesAsInThePaper) {
  const Tensor mask = graph.output(draw_time_spans(graph, frames, {0.65F, 10, 2}));
  run(std::vector(200, 750));
  const std::vector<int> masked = integers(mask);
  EXPECT_NEAR(std::accumulate(masked.begin(), masked.end(), 0.0) / masked.size(), 0.49, 0.01);
  for (int i = 0, length = 0; i < std::ssize(masked); ++i) {
    length = masked[i] != 0 ? length + 1 : 0;
    if (length == 0 || (i % 750 != 749 && masked[i + 1] != 0)) continue;
    ASSERT_GE(std::exchange(length, 0), 10);
  }
}

TEST_F(Wav2Vec2Ops, AShortUtteranceGetsOnlyTheSpansThatFit) {
  const Tensor mask = graph.output(draw_time_spans(graph, frames, {0.01F, 3, 2}));
  run({2, 3});
  EXPECT_THAT(integers(mask), ElementsAre(0, 0, 1, 1, 1));
}

TEST_F(Wav2Vec2Ops, NegativesAreTheOtherMaskedFramesOfTheUtterance) {
  const Tensor negatives = graph.output(draw_negatives(table(1, {1, 0, 1, 1, 0, 1}), 50));
  run({4, 2});
  const std::vector<int> drawn = integers(negatives);
  std::vector<std::set<int>> sets;
  for (auto row = drawn.begin(); row != drawn.end(); row += 50) sets.emplace_back(row, row + 50);
  EXPECT_EQ(sets, (std::vector<std::set<int>>{{2, 3}, {1}, {0, 3}, {0, 2}, {0}, {1}}));
}

TEST_F(Wav2Vec2Ops, TheContrastiveLossIsAsOnPaper) {
  // Frames 0 and 2 have the same code, and so the same target. Frame 3 is not masked.
  const auto [losses, tallies] =
      contrastive_loss({.predictions = input({frames, 2}, {3, 0, 2, 0, 5, 0, 1, 1}),
                        .targets = input({frames, 2}, {2, 0, 0, 7, 2, 0, 1, 1}),
                        .mask = table(1, {1, 1, 1, 0}),
                        .negatives = table(2, {1, 2, 0, 2, 1, 1, 3, 3}),
                        .codes = table(1, {4, 5, 4, 6}),
                        .temperature = 0.5});
  graph.output(losses);
  graph.output(tallies);
  const graph::Execution& execution = run({4});
  const double e = std::exp(2.0);
  EXPECT_NEAR(execution.value(losses)[0],
              std::log(1 + 1 / e) + std::log(1 + 2 * e) + std::log(1 + 2 / e), 1e-12);
  EXPECT_THAT(execution.value(tallies), ElementsAre(3, 2, 1.5));
}

TEST_F(Wav2Vec2Ops, DiversityCountsTheEntriesThatAGroupsMaskedFramesUse) {
  const Tensor scores = input({frames, 4}, {50, 0, 0, 0, 0, 0, 50, 0, 0, 50, 0, 0});
  const Tensor unused = graph.output(unused_code_share(scores, 1, table(1, {1, 0, 1})));
  EXPECT_THAT(run({2, 1}).value(unused), Each(DoubleNear(0.5, 1e-6)));
}

TEST_F(Wav2Vec2Ops, GumbelNoiseSamplesTheSoftmax) {
  constexpr int kFrames = 20000;
  Vector scores;
  for (int i = 0; i < kFrames; ++i) scores.insert(scores.end(), {0, std::log(3.0), std::log(6.0)});
  const Tensor codes = graph.output(choose_codes(add_gumbel_noise(input({frames, 3}, scores)), 1));
  run({kFrames});
  Vector shares(3);
  for (const int code : integers(codes)) shares.at(code) += 1.0 / kFrames;
  EXPECT_THAT(shares, Pointwise(DoubleNear(0.012), {0.1, 0.3, 0.6}));
}

TEST_F(Wav2Vec2Ops, OneHotWeightsHaveTheSoftmaxsGradient) {
  const Tensor scores = input({frames, 2}, {0, 2 * std::log(3.0)});
  const Tensor temperatures =
      input({.axis = graph::Graph::utterances(), .element = Element::kFloat}, {2});
  const Tensor weights = graph.output(
      code_weights(scale_gradient(scores, 0.1), 1, temperatures, choose_codes(scores, 1)));
  differentiate(weights, {1, 0});
  const graph::Execution& execution = run({1});
  EXPECT_THAT(execution.value(weights), ElementsAre(0, 1));
  const double slope = 0.1 * 0.25 * 0.75 / 2;
  EXPECT_THAT(execution.gradient(scores), Pointwise(DoubleNear(1e-9), {slope, -slope}));
}

TEST_F(Wav2Vec2Ops, LayerDropTakesAllUtterancesOrNoneAtItsRate) {
  const Tensor x = input({frames, 1}, {1, 1});
  const Tensor y = graph.output(layer_drop(x, dropout(x, 0, 2), 0.2));
  int dropped = 0;
  for (int step = 0; step < 1000; ++step) {
    const Vector values = run({1, 1}, step).value(y);
    ASSERT_EQ(values[0], values[1]);
    dropped += values[0] == 1 ? 1 : 0;
  }
  EXPECT_NEAR(dropped, 200, 40);
}

}  // namespace
}  // namespace headroom::ops
