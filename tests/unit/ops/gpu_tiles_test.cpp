// A GPU gets other tiles than a CPU, and a fused attention. Here they run on the CPU.

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "kernels/bf16.h"
#include "selftest/checks.h"
#include "tests/unit/train/faulty_device.h"

namespace headroom::selftest {
namespace {

using kernels::Bf16;

// One head of one sequence, by the definition. Padding is left as it was.
void attend_plainly(const AttentionCall& call, int64_t first_row, int length) {
  const int width = call.shape.head_width;
  const double scale = 1 / std::sqrt(width);
  const auto row = [&](Pointer tensor, int i) { return tensor.row<Bf16>(first_row + i, width); };
  const auto dot = [&](const Bf16* a, const Bf16* b) {
    return std::inner_product(a, a + width, b, 0.0);
  };
  std::vector<std::vector<float>> sums(4, std::vector<float>(int64_t{length} * width));
  const auto add = [&](int tensor, int i, double weight, const Bf16* vector) {
    for (int c = 0; c < width; ++c)
      sums[tensor][i * width + c] += static_cast<float>(weight * vector[c]);
  };
  for (int i = 0; i < length; ++i) {
    std::vector<double> weights(length), dweights(length);
    for (int j = 0; j < length; ++j) {
      weights[j] = std::exp(scale * dot(row(call.queries, i), row(call.keys, j)));
      if (call.dresult) dweights[j] = dot(row(call.dresult, i), row(call.values, j));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    const double mean =
        std::inner_product(weights.begin(), weights.end(), dweights.begin(), 0.0) / total;
    for (int j = 0; j < length; ++j) {
      add(0, i, weights[j] / total, row(call.values, j));
      if (!call.dresult) continue;
      const double dscore = scale * weights[j] / total * (dweights[j] - mean);
      add(1, i, dscore, row(call.keys, j));
      add(2, j, dscore, row(call.queries, i));
      add(3, j, weights[j] / total, row(call.dresult, i));
    }
  }
  auto sum = sums.begin();
  for (const Pointer tensor : {call.result, call.dqueries, call.dkeys, call.dvalues}) {
    if (tensor) std::copy(sum->begin(), sum->end(), row(tensor, 0));
    ++sum;
  }
}

struct PretendedGpu final : test::FaultyDevice {
  int calls = 0, calls_taken = 0;

  DeviceKind kind() const override { return DeviceKind::kCuda; }
  bool offers(FastPath path, DType /*type*/) const override { return path == FastPath::kAttention; }
  bool attend(const AttentionCall& call) override {
    if (++calls > calls_taken) return false;
    const AttentionShape& s = call.shape;
    for (int i = 0; i < s.heads * s.sequences; ++i)
      attend_plainly(call, int64_t{i} * s.frames, call.lengths[i % s.sequences]);
    return true;
  }
};

void expect_agreement(std::string_view name, const Scale& scale, Device& device) {
  const auto op = std::find_if(op_cases().begin(), op_cases().end(),
                               [&](const OpCase& each) { return each.name == name; });
  const Finding finding = check_op(*op, scale, device, DType::kBf16);
  EXPECT_LE(finding.error, finding.limit) << name;
}

TEST(GpuTiles, AttentionIsRightWhereverTheDeviceStopsTakingIt) {
  for (int taken = 0; taken <= 4; ++taken) {
    PretendedGpu device;
    device.calls_taken = taken;
    expect_agreement("plain_attention", {24, {9, 20, 1}, {0, 0, 0}, {3}, 1 << 20}, device);
    EXPECT_GE(device.calls, std::min(taken + 1, 4));
  }
}

TEST(GpuTiles, ConvolutionsAreRightInTilesThatOutrunTheirLine) {
  PretendedGpu device;
  for (const char* name : {"waveform_conv1d", "strided_conv1d", "position_conv1d"})
    expect_agreement(name, {6, {5500, 2, 700}, {0, 0, 0}, {3}, 2048}, device);
}

}  // namespace
}  // namespace headroom::selftest
