// The CUDA back end in this process, which is linked against the simulator.

#include <numeric>

#include "base/random.h"
#include "device/cpu/cpu_device.h"
#include "kernels/nn/copy.h"
#include "ops/attention/attention.h"
#include "selftest/checks.h"
#include "tests/support/files.h"
#include "tests/support/simulated_gpu.h"

namespace headroom::test {
namespace {

// The simulator reads its settings once, so other settings need a process of their own.
void expect_true_with(const char* settings, const std::function<bool(Device&)>& check) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  setenv("HEADROOM_SIM", settings, 1);
  EXPECT_EXIT(std::_Exit(check(*simulated_gpu()) ? 0 : 1), testing::ExitedWithCode(0), "");
  unsetenv("HEADROOM_SIM");
}

TEST(CudaDevice, AnUploadsSourceMayBeReusedAtOnce) {
  Device& device = *simulated_gpu();
  // Small ones, so many that they fill the staging memory several times, and a large one.
  for (const int64_t count : {1, 30'000, 300'000}) {
    const Memory memory = device.allocate(8 * count * sizeof(float));
    std::vector<float> source(count);
    for (int part = 0; part < 8; ++part) {
      std::ranges::fill(source, part);
      device.upload(memory.data().plus(part * count, DType::kF32), source.data(),
                    count * sizeof(float));
    }
    std::ranges::fill(source, -1);
    const auto found = device.read<float>(memory.data(), DType::kF32, 8 * count);
    for (int64_t i = 0; i < 8 * count; ++i) ASSERT_EQ(found[i], i / count);
  }
}

TEST(CudaDevice, EveryLaunchIsChecked) {
  expect_true_with("fail=cudaLaunchKernel#2", [](Device& device) {
    const Pointer scratch = device.queue().scratch;
    try {
      const Pointer matrix = scratch.plus(1 << 18, DType::kF32);
      device.zero(matrix, 1024);
      device.run(DType::kF32,
                 kernels::AddSegmentSums{matrix, matrix.plus(128, DType::kF32), 2, 8, 8});
    } catch (const Error& error) {
      device.synchronize();  // The simulator stops a second launch that reads the first's sums.
      return error.status() == ExitStatus::kFault;
    }
    return false;
  });
}

TEST(CudaDevice, AttentionKeepsItsMaskWhereCudnnCouldTakeTheShape) {
  Device& device = *simulated_gpu();
  for (const auto& [name, is_fused] :
       {std::pair<std::string_view, bool>("plain_causal_attention", false),
        {"plain_attention", true}}) {
    const auto op = std::ranges::find(selftest::op_cases(), name, &selftest::OpCase::name);
    const selftest::Finding finding =
        selftest::check_op(*op, {48, {9, 20}, {0, 0}, {2}, 1 << 20}, device, DType::kBf16);
    EXPECT_LE(finding.error, finding.limit) << name;
    EXPECT_EQ(device.use_of(FastPath::kAttention).tries > 0, is_fused) << name;
  }
}

TEST(CudaDevice, CudnnTakesOnlyTheStepsThatDrawNoMask) {
  Device& device = *simulated_gpu();
  for (const double unmasked : {0.0, 1.0}) {
    const graph::MaskChoice choice({{3, 2, true}, {}}, {1 - unmasked, unmasked});
    const selftest::OpCase op{"", [&](ops::Stage& s) {
                                const auto [q, k, v] = ops::split_heads(s.input(3 * s.width), 3);
                                return ops::attention(q, k, v, choice);
                              }};
    const auto tries = device.use_of(FastPath::kAttention).tries;
    const selftest::Finding finding =
        selftest::check_op(op, {48, {9, 20}, {0, 0}, {2}, 1 << 20}, device, DType::kBf16);
    EXPECT_LE(finding.error, finding.limit);
    EXPECT_EQ(device.use_of(FastPath::kAttention).tries > tries, unmasked == 1);
  }
}

TEST(CudaDevice, AnOverrideGivesWhatThePlainKernelGives) {
  Device& device = *simulated_gpu();
  FastPathUse& use = device.use_of(FastPath::kOverride);
  struct Case {
    int matrices, rows, columns;
    bool is_overridden;
  };
  for (const DType type : {DType::kF32, DType::kBf16}) {
    for (const Case& c :
         {Case{33, 5, 14, true}, {32, 16, 256, true}, {32, 18, 256, false}, {3, 5, 14, false}}) {
      std::vector<float> values(c.matrices * c.rows * c.columns);
      for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 251);
      const Memory from = device.allocate(std::ssize(values) * sizeof(float));
      device.write<float>(from.data(), type, values);
      const auto transposed = [&](bool allowed) {
        const Memory to = device.allocate(std::ssize(values) * sizeof(float));
        const auto tries = use.tries;
        use.allowed = allowed;
        device.run(
            type, kernels::Transpose{from.data(), to.data(), c.matrices, c.rows, c.columns, false});
        EXPECT_EQ(use.tries > tries, allowed && c.is_overridden);
        return device.read<float>(to.data(), type, std::ssize(values));
      };
      const std::vector<float> plain = transposed(false);
      EXPECT_EQ(transposed(true), plain);
    }
  }
}

struct ProductShape {
  int64_t rows, terms, columns;
  bool transposes_a, has_bias;
};

// Of -1, 0 and 1, so that sums are exact in any order.
std::vector<float> product_on(Device& device, const ProductShape& s) {
  std::vector<Memory> held;
  const auto matrix = [&](int64_t rows, int64_t columns) {
    std::vector<float> values(rows * columns);
    const RandomKey key = RandomKey{}.derive(held.size());
    for (uint32_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(key.below(3, i)) - 1;
    const Pointer data = held.emplace_back(device.allocate(rows * columns * sizeof(float))).data();
    device.write<float>(data, DType::kF32, values);
    return Matrix{data, DType::kF32, rows, columns};
  };
  const Matmul product{.a = s.transposes_a ? matrix(s.terms, s.rows).t() : matrix(s.rows, s.terms),
                       .b = matrix(s.terms, s.columns),
                       .result = matrix(s.rows, s.columns),
                       .bias = s.has_bias ? matrix(1, s.columns).data : Pointer{}};
  device.matmul(product);
  return device.read<float>(product.result.data, DType::kF32, s.rows * s.columns);
}

TEST(CudaDevice, ProductsTooLongForAnOldCublasAreCut) {
  expect_true_with("cublas=120103", [](Device& device) {
    constexpr int64_t kLong = 4'300'001;
    const std::array shapes = {
        ProductShape{kLong, 2, 1, false, true}, ProductShape{kLong, 2, 1, true, false},
        ProductShape{2, kLong, 1, true, true}, ProductShape{1, 2, kLong, false, true}};
    return std::ranges::all_of(shapes, [&](const ProductShape& shape) {
      return product_on(device, shape) == product_on(*open_cpu(1), shape);
    });
  });
}

}  // namespace
}  // namespace headroom::test
