#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "device/cpu/cpu_device.h"
#include "ops/loss/consistency_loss.h"
#include "selftest/trial.h"

namespace headroom::selftest {
namespace {

using Vector = std::vector<double>;

constexpr int kOutputs = 6;

class ConsistencyLoss : public testing::Test {
 protected:
  static Tensor build(Stage& s) {
    s.graph.set_views(2);
    return ops::consistency_loss(s.input(kOutputs));
  }
  Trial::Outcome run() const { return trial.run(*device, DType::kF64); }

  std::unique_ptr<Device> device = open_cpu(1);
  // The rows are those of views 0 and 1 of the first utterance, and then of the second.
  Trial trial{{"", build}, {kOutputs, {3, 1}, {0, 0}, {2}, 2048}};
  const std::vector<int> view_of_row = {0, 0, 0, 1, 1, 1, 2, 3};
  const std::vector<int> twin_of_row = {3, 4, 5, 0, 1, 2, 7, 6};
};

TEST_F(ConsistencyLoss, IsTheDivergenceFromTheOtherView) {
  const auto probability = [&](int row, int output) {
    const double* logits = &trial.arguments[0][row * kOutputs];
    double total = 0;
    for (int i = 0; i < kOutputs; ++i) total += std::exp(logits[i]);
    return std::exp(logits[output]) / total;
  };
  Vector expected(4);
  for (int row = 0; row < std::ssize(view_of_row); ++row) {
    for (int output = 0; output < kOutputs; ++output) {
      const double target = probability(twin_of_row[row], output);
      expected[view_of_row[row]] += target * std::log(target / probability(row, output));
    }
  }
  EXPECT_GT(std::ranges::min(expected), 0.01);
  EXPECT_LE(relative_error(run().result, expected, 1), 1e-12);
}

// The other view is a fixed target, so a logit's gradient is that of its own view's loss alone.
TEST_F(ConsistencyLoss, MatchesFiniteDifferencesOfEachViewsOwnLoss) {
  constexpr double kStep = 1e-6;
  const Vector gradient = run().gradients[0];
  for (size_t i = 0; i < gradient.size(); ++i) {
    const int view = view_of_row[i / kOutputs];
    double& logit = trial.arguments[0][i];
    const double original = std::exchange(logit, logit + kStep);
    const double above = run().result[view];
    logit = original - kStep;
    const double below = run().result[view];
    logit = original;
    EXPECT_NEAR(gradient[i], trial.weights[view] * (above - below) / (2 * kStep), 1e-8) << i;
  }
  EXPECT_GT(std::ranges::max(gradient), 0.01);
}

}  // namespace
}  // namespace headroom::selftest
