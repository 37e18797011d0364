// Each hand-written kernel and its plain twin, against float64, at sizes that selftest lacks.

#include "ops/conv/convolution.h"
#include "ops/nn/linear.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pointwise.h"
#include "selftest/checks.h"
#include "selftest/override_cases.h"
#include "tests/support/simulated_gpu.h"

namespace headroom::test {
namespace {

using selftest::OpCase;
using selftest::Parameter;
using selftest::Scale;
using selftest::Stage;
using selftest::Tensor;

Scale with_frames(std::vector<int> frames) {
  Scale scale = selftest::override_scale();
  scale.frames = std::move(frames);
  return scale;
}

void expect_both_right(std::string_view name, const OpCase& op, const Scale& scale,
                       DType type = DType::kBf16) {
  Device& device = *simulated_gpu();
  selftest::OpCheck check(op, scale);
  for (const bool allowed : {false, true}) {
    device.use_of(FastPath::kOverride).allowed = allowed;
    device.overrides().used.clear();
    const selftest::Finding finding = check.on(device, type);
    EXPECT_LE(finding.error, finding.limit) << (allowed ? "the override" : "the twin");
    EXPECT_EQ(device.overrides().used.contains(name), allowed);
  }
}

TEST(Overrides, FlashAttentionHasEveryMask) {
  for (const kernels::AttentionMask mask : {kernels::AttentionMask{},
                                            {-1, 0},
                                            {70, 3},
                                            {0, 0},
                                            {48, 23, true},
                                            {-1, 9, true},
                                            {9, 9, false, 66}}) {
    SCOPED_TRACE(fmt::format("left {}, right {}", mask.left, mask.right));
    expect_both_right("flash attention",
                      selftest::self_attention_case("", {.width = 64, .mask = mask}),
                      with_frames({131, 1, 64}));
  }
}

TEST(Overrides, FlashAttentionHasBothWidthsAndTypesWithAndWithoutPositions) {
  for (const int width : {64, 128}) {
    for (const bool has_positions : {false, true}) {
      SCOPED_TRACE(fmt::format("width {}, positions {}", width, has_positions));
      const OpCase op = selftest::self_attention_case("", {width, has_positions, {}, 0.1});
      expect_both_right("flash attention", op, with_frames({63, 129, 33}),
                        has_positions == (width == 64) ? DType::kF16 : DType::kBf16);
    }
  }
}

TEST(Overrides, TheFusedJointHasTheRecipesWidth) {
  expect_both_right("fused joint", selftest::joint_case("", 640, 65, {.dropout = 0.2}),
                    with_frames({19, 1, 7}));
  expect_both_right(
      "fused joint",
      selftest::joint_case("", 640, 32, {.durations = {0, 1, 2, 3, 4}, .dropout = 0.2}),
      with_frames({19, 1, 7}), DType::kF16);
}

TEST(Overrides, LayerNormTakesTheResidualAndItsDropoutAtEveryWidth) {
  for (const int width : {8, 264, 768, 1024, 2048}) {
    SCOPED_TRACE(width);
    const OpCase op{"", [width](Stage& s) {
                      const Tensor stream = s.input(width), x = s.input(8);
                      const Parameter weight = s.parameter({width, 8}), gain = s.parameter({width});
                      const Tensor sum = ops::residual(
                          stream,
                          ops::dropout(ops::linear(x, weight, s.parameter({width})), 0.1, 0.5));
                      return ops::residual(sum, ops::layer_norm(sum, gain, s.parameter({width})));
                    }};
    expect_both_right("LayerNorm in one pass", op, with_frames({17, 1, 5}));
  }
}

TEST(Overrides, TheGatedConvolutionHasTheRecipesTaps) {
  for (const int taps : {9, 15, 31}) {
    SCOPED_TRACE(taps);
    const OpCase op{
        "", [taps](Stage& s) {
          const Tensor gated = ops::glu(s.input(2 * s.width));
          const Tensor y = ops::depthwise_conv1d(gated, s.parameter({s.width, 1, taps}), {});
          return ops::activate(ops::batch_norm(y, s.batch_norm_state(), false),
                               ops::Activation::kSilu);
        }};
    Scale scale = with_frames({129, 1, 64});
    scale.width = 66;
    expect_both_right("gated convolution", op, scale);
  }
}

}  // namespace
}  // namespace headroom::test
