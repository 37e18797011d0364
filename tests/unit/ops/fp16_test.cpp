#include "kernels/fp16.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "device/cpu/cpu_device.h"
#include "kernels/optim/optimizer.h"
#include "optim/loss_scale.h"

namespace headroom::kernels {
namespace {

uint16_t bits_of(float value) { return std::bit_cast<uint16_t>(Fp16(value)); }
float value_of(int bits) { return std::bit_cast<Fp16>(static_cast<uint16_t>(bits)); }

float by_definition(int bits) {
  const auto fraction = static_cast<float>(bits % 1024);
  return bits < 1024 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, bits / 1024 - 25);
}

// The last turn has the boundary between 65504 and infinity.
TEST(Fp16, HoldsEveryValueAndRoundsToNearestEvenAtEveryBoundary) {
  for (int bits = 0; bits < 0x7C00; ++bits) {
    const float value = by_definition(bits);
    const float middle = (value + by_definition(bits + 1)) / 2;
    ASSERT_EQ(value_of(bits), value);
    ASSERT_EQ(value_of(bits | 0x8000), -value);
    ASSERT_EQ(bits_of(value), bits);
    ASSERT_EQ(bits_of(-value), bits | 0x8000);
    ASSERT_EQ(bits_of(std::nextafter(middle, 0.0F)), bits);
    ASSERT_EQ(bits_of(middle), bits + bits % 2);
    ASSERT_EQ(bits_of(std::nextafter(middle, INFINITY)), bits + 1);
  }
}

TEST(Fp16, OverflowsUnderflowsAndKeepsNan) {
  EXPECT_EQ(Fp16(3e38F), INFINITY);
  EXPECT_EQ(Fp16(-INFINITY), -INFINITY);
  EXPECT_EQ(Fp16(1e-30F), 0);
  EXPECT_TRUE(std::isnan(float{Fp16(NAN)}));
  EXPECT_TRUE(std::isnan(value_of(0x7C01)));
}

TEST(Fp16, AMasterBeyondTheRangeHasAFiniteCopy) {
  float gradient = -1, master = 65000, momentum = 0, variance = 0;
  Fp16 copy = 0;
  open_cpu(1)->run(DType::kF16, AdamW{.gradient = {&gradient},
                                      .master = {&master},
                                      .momentum = {&momentum},
                                      .variance = {&variance},
                                      .weights = {&copy},
                                      .count = 1,
                                      .gradient_scale = 1,
                                      .learning_rate = 1000,
                                      .update = 1});
  EXPECT_EQ(master, 66000);
  EXPECT_EQ(copy, 65504);
}

TEST(LossScale, GrowsWhenCalmAndOneHardStepLowersItLittle) {
  optim::LossScale scale({.initial = 64, .floor = 0.3, .growth_steps = 3}, DType::kF16);
  std::vector<double> values;
  for (const double passed_at : {64.0, 64.0, 64.0, 128.0, 64.0, 64.0, 0.3, 16.0, 16.0, 16.0}) {
    scale.commit(passed_at);
    values.push_back(scale.value());
  }
  EXPECT_EQ(values, (std::vector<double>{64, 64, 128, 128, 64, 64, 16, 16, 16, 32}));
  EXPECT_EQ(scale.below(0.5), 0.3);

  optim::LossScale none({.growth_steps = 1}, DType::kBf16);
  none.commit(1);
  EXPECT_EQ(none.value(), 1);
  EXPECT_EQ(none.floor(), 1);
}

}  // namespace
}  // namespace headroom::kernels
