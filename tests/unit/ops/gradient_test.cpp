#include <gtest/gtest.h>

#include <numeric>

#include "device/cpu/cpu_device.h"
#include "selftest/checks.h"
#include "tests/support/simulated_gpu.h"

namespace headroom::selftest {

std::ostream& operator<<(std::ostream& out, const OpCase& op) { return out << op.name; }

namespace {

class EveryOp : public testing::TestWithParam<OpCase> {
 protected:
  static void expect_agreement(Device& device, const Scale& scale) {
    for (const DType type : {DType::kF32, DType::kBf16, DType::kF16}) {
      if (!device.supports(type)) continue;
      const Finding finding = check_op(GetParam(), scale, device, type);
      EXPECT_LE(finding.error, finding.limit) << name_of(type) << ", width " << scale.width;
    }
  }
};

class EveryGradient : public EveryOp {};

TEST_P(EveryGradient, MatchesFiniteDifferences) {
  constexpr double kStep = 1e-6;
  constexpr size_t kProbes = 40;
  const auto device = open_cpu(1);
  Trial trial(GetParam(), Scale::awkward());
  const auto objective = [&] {
    const std::vector<double> result = trial.run(*device, DType::kF64, false).result;
    return std::inner_product(result.begin(), result.end(), trial.weights.begin(), 0.0);
  };
  const Values gradients = trial.run(*device, DType::kF64).gradients;
  double largest = 0;
  for (size_t argument = 0; argument < gradients.size(); ++argument) {
    const std::vector<double>& gradient = gradients[argument];
    for (size_t probe = 0; probe < std::min(kProbes, gradient.size()); ++probe) {
      const size_t i =
          gradient.size() <= kProbes ? probe : RandomKey{argument}.below(gradient.size(), probe);
      double& value = trial.arguments[argument][i];
      const double original = std::exchange(value, value + kStep);
      const double above = objective();
      value = original - kStep;
      const double below = objective();
      value = original;
      EXPECT_NEAR(gradient[i], (above - below) / (2 * kStep), 1e-6)
          << "argument " << argument << "[" << i << "]";
      largest = std::max(largest, std::abs(gradient[i]));
    }
  }
  EXPECT_GT(largest, 0.01);
}

TEST_P(EveryOp, MatchesFloat64OnThreeThreads) {
  const auto device = open_cpu(3);
  expect_agreement(*device, Scale::awkward());
  expect_agreement(*device, Scale::large());
}

// selftest has two other scales, and runs on the simulator too.
TEST_P(EveryOp, MatchesFloat64OnTheSimulatedGpu) {
  SKIP_WITHOUT_SIMULATOR();
  expect_agreement(*test::simulated_gpu(), {36, {66, 9, 20}, {11, 0, 3}, {1, 2}, 1 << 16});
}

TEST(Optimizers, MatchTheirDefinitionsInFloat64) {
  using enum optim::OptimizerConfig::Kind;
  const auto device = open_cpu(2);
  for (const DType type : {DType::kF32, DType::kBf16, DType::kF16}) {
    for (const auto kind : {kAdamW, kNovoGrad, kScaledAdam}) {
      for (const bool offloaded : {false, true}) {
        const Finding finding = check_optimizer(*device, type, kind, offloaded);
        EXPECT_LE(finding.error, finding.limit) << name_of(type);
      }
    }
    EXPECT_TRUE(check_inspection(*device, type).passed()) << name_of(type);
  }
}

std::vector<OpCase> cases_with_gradients() {
  std::vector<OpCase> cases = op_cases();
  std::erase_if(cases, [](const OpCase& op) { return !op.has_gradient || op.bends_gradient; });
  return cases;
}

std::string name_of_case(const testing::TestParamInfo<OpCase>& info) { return info.param.name; }

INSTANTIATE_TEST_SUITE_P(Ops, EveryOp, testing::ValuesIn(op_cases()), name_of_case);
INSTANTIATE_TEST_SUITE_P(Ops, EveryGradient, testing::ValuesIn(cases_with_gradients()),
                         name_of_case);

}  // namespace
}  // namespace headroom::selftest
