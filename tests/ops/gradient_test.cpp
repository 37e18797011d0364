#include <gtest/gtest.h>

#include <numeric>

#include "device/cpu_device.h"
#include "device/gpu.h"
#include "selftest/checks.h"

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

// These are the very bodies and team loops that a GPU runs.
TEST_P(EveryOp, MatchesFloat64OnImitatedGpuTeams) {
  const auto device = open_imitated_gpu();
  expect_agreement(*device, Scale::awkward());
  expect_agreement(*device, {36, {66, 9, 20}, {11, 0, 3}, {1, 2}, 1 << 16});
  // Rows that lanes take 16 bytes at a time, in more than one round.
  expect_agreement(*device, {72, {9, 17}, {3, 1}, {2}, 1 << 16});
}

TEST(Gpu, MatchesFloat64InEveryOp) {
  if (visible_gpus().count == 0) GTEST_SKIP() << visible_gpus().why_none;
  const auto device = open_gpu(0);
  for (const OpCase& op : op_cases()) {
    for (const Scale& scale : {Scale::awkward(), Scale::large()}) {
      for (const DType type : {device->fastest_type(), DType::kF16}) {
        const Finding finding = check_op(op, scale, *device, type);
        EXPECT_LE(finding.error, finding.limit)
            << name_of(type) << " " << op.name << ", width " << scale.width;
      }
    }
  }
}

TEST(ImitatedGpu, UpdatesAndInspects) {
  using Kind = optim::OptimizerConfig::Kind;
  const auto device = open_imitated_gpu();
  for (const DType type : {DType::kF32, DType::kBf16, DType::kF16}) {
    for (const Kind kind : {Kind::kAdamW, Kind::kNovoGrad, Kind::kScaledAdam}) {
      // On these teams ScaledAdam's many updates are slow, so it runs in one way only.
      if (kind == Kind::kScaledAdam && type != DType::kF16) continue;
      for (const bool offloaded : {true, false}) {
        const Finding finding = check_optimizer(*device, type, kind, offloaded);
        EXPECT_LE(finding.error, finding.limit) << name_of(type);
        if (kind == Kind::kScaledAdam) break;
      }
    }
    EXPECT_TRUE(check_inspection(*device, type).passed()) << name_of(type);
  }
}

TEST(ScaledAdam, MatchesItsDefinitionInFloat64) {
  const auto device = open_cpu(2);
  for (const DType type : {DType::kF32, DType::kBf16, DType::kF16}) {
    for (const bool offloaded : {false, true}) {
      const Finding finding =
          check_optimizer(*device, type, optim::OptimizerConfig::Kind::kScaledAdam, offloaded);
      EXPECT_LE(finding.error, finding.limit) << name_of(type);
    }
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
