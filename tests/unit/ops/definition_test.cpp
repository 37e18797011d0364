// Each op against its definition, written as plain loops.

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "device/cpu/cpu_device.h"
#include "ops/attention/attention.h"
#include "ops/attention/attention_tiles.h"
#include "ops/conv/convolution.h"
#include "selftest/trial.h"

namespace headroom::selftest {
namespace {

using Vector = std::vector<double>;

class Definition : public testing::Test {
 protected:
  void run(std::string_view name, const Scale& at = Scale::awkward()) {
    scale = at;
    const auto op = std::find_if(op_cases().begin(), op_cases().end(),
                                 [&](const OpCase& each) { return each.name == name; });
    const Trial trial(*op, scale);
    arguments = trial.arguments;
    outcome = trial.run(*open_cpu(1), DType::kF64);
  }
  void expect_result(const Vector& expected, double limit = 1e-12) const {
    EXPECT_LE(relative_error(outcome.result, expected, 1), limit);
  }
  // Calls `visit(first row, length)`.
  template <class Visit>
  void for_each_utterance(const Visit& visit) const {
    int first = 0;
    for (const int length : scale.frames) visit(std::exchange(first, first + length), length);
  }

  Scale scale{};
  Values arguments;
  Trial::Outcome outcome;
};

class AttentionDefinition : public Definition {
 protected:
  using Sees = std::function<bool(int query, int key)>;

  // In the smallest blocks of queries, and in the largest with utterances side by side.
  void check(std::string_view name, const Sees& sees, int global_frames = 0) {
    for (const Scale& at :
         {Scale::awkward(), Scale{6, {75, 3, 76, 2, 1}, {0, 0, 0, 0, 0}, {5}, 1 << 24}}) {
      run(name, at);
      expect_result(attend(sees, global_frames));
    }
  }

  Vector attend(const Sees& sees, int global_frames) const {
    const int width = scale.width;
    const int head_width = width / 3;
    const Vector &qkv = arguments[0], &projection = arguments[1], &u = arguments[2],
                 &v = arguments[3];
    const auto position = [&](int offset, int channel) {
      double sum = 0;
      for (int c = 0; c < width; ++c) {
        const double angle = offset * std::pow(10000.0, -static_cast<double>(c - c % 2) / width);
        sum += projection[channel * width + c] * (c % 2 == 0 ? std::sin(angle) : std::cos(angle));
      }
      return sum;
    };
    Vector expected;
    for_each_utterance([&](int first, int length) {
      const auto at = [&](int frame, int part, int c) {
        return qkv[((first + frame) * 3 + part) * width + c];
      };
      for (int i = 0; i < length; ++i) {
        for (int out = 0; out < width; ++out) {
          double total = 0, mixed = 0;
          const auto add_key = [&](int j, bool plain) {
            double score = 0;
            for (int c = out / head_width * head_width, end = c + head_width; c < end; ++c) {
              score += plain ? at(i, 0, c) * at(j, 1, c)
                             : (at(i, 0, c) + u[c]) * at(j, 1, c) +
                                   (at(i, 0, c) + v[c]) * position(i - j, c);
            }
            total += std::exp(score / std::sqrt(head_width));
            mixed += std::exp(score / std::sqrt(head_width)) * at(j, 2, out);
          };
          for (int j = 0; j < length; ++j) {
            if (i < global_frames || j < global_frames) add_key(j, true);
            if (i >= global_frames && sees(i, j)) add_key(j, false);
          }
          expected.push_back(mixed / total);
        }
      }
    });
    return expected;
  }
};

TEST_F(AttentionDefinition, Unlimited) {
  check("attention", [](int, int) { return true; });
}

TEST_F(AttentionDefinition, Regular) {
  check("banded_attention", [](int i, int j) { return -1 <= i - j && i - j <= 2; });
  check("causal_attention", [](int i, int j) { return j <= i; });
}

TEST_F(AttentionDefinition, ChunkedLimited) {
  check("chunked_attention", [](int i, int j) { return i / 3 == j / 3 || i / 3 == j / 3 + 1; });
}

TEST_F(AttentionDefinition, LocalWithAGlobalFrame) {
  check(
      "local_attention", [](int i, int j) { return std::abs(i - j) <= 2; }, 1);
}

// The lengths lie on both sides of a block of queries (64), of keys (96) and of a patch (6 and 16).
TEST(BlockedAttention, AgreesWithTheTilesInFloat64) {
  const Scale scale{6, {200, 1, 96, 97, 11}, {129, 15, 0, 63, 16}, {5}, 1 << 20};
  const auto device = open_cpu(3);
  for (const int width : {64, 128}) {
    for (const bool learns_keys : {true, false}) {
      const auto build = [&](Stage& s) {
        const ops::Heads q = ops::as_heads(s.input({s.steps, 2 * width}), 2);
        const ops::Heads k{s.input({s.frames, 4 * width}, learns_keys), q.count, q.width};
        return ops::attention(q, k, k.next());
      };
      const Trial trial({"", build}, scale);
      const Trial::Outcome found = trial.run(*device, DType::kF32),
                           expected = trial.run(*device, DType::kF64);
      EXPECT_LE(relative_error(found.result, expected.result, 1e-3), 1e-5);
      for (size_t i = 0; i < (learns_keys ? 2 : 1); ++i)
        EXPECT_LE(relative_error(found.gradients[i], expected.gradients[i], 1e-3), 1e-5) << i;
    }
  }
}

TEST(CrossAttention, MixesTheValuesOfAnotherAxis) {
  const auto build = [](Stage& s) {
    const ops::Heads q = ops::as_heads(s.input({s.steps, 6}), 3);
    const ops::Heads k{s.input(12), q.count, q.width};
    return ops::attention(q, k, k.next());
  };
  for (const int64_t tile_bytes : {1, 1 << 24}) {
    const Scale scale{6, {75, 3, 9, 1}, {2, 80, 0, 4}, {4}, tile_bytes};
    const Trial trial({"", build}, scale);
    const double *q = trial.arguments[0].data(), *kv = trial.arguments[1].data();
    Vector expected;
    for (size_t utterance = 0; utterance < scale.frames.size(); ++utterance) {
      for (int query = 0; query <= scale.labels[utterance]; ++query, q += 6) {
        for (int column = 0; column < 6; ++column) {
          const int head = column / 2 * 2;
          double total = 0, mixed = 0;
          for (const double* row = kv; row != kv + 12 * scale.frames[utterance]; row += 12) {
            const double weight =
                std::exp((q[head] * row[head] + q[head + 1] * row[head + 1]) / std::sqrt(2));
            total += weight;
            mixed += weight * row[6 + column];
          }
          expected.push_back(mixed / total);
        }
      }
      kv += 12 * scale.frames[utterance];
    }
    EXPECT_LE(relative_error(trial.run(*open_cpu(1), DType::kF64).result, expected, 1), 1e-12);
  }
}

TEST(MaskChoice, GivesEveryOpOfAStepTheSameMaskAsOftenAsItsWeightSays) {
  const graph::MaskChoice choice({{}, {-1, 0}, {3, 2, true}}, {1, 0, 3});
  std::vector<int> draws(choice.masks.size());
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const auto outcome_of = [&](const graph::MaskChoice& mask) {
      const auto build = [&](Stage& s) {
        const auto [q, k, v] = ops::split_heads(s.input(3 * s.width), 3);
        return ops::attention(ops::as_heads(ops::attention(q, k, v, mask), 3), k, v, mask);
      };
      Scale scale = Scale::awkward();
      scale.seed = seed;
      const Trial::Outcome outcome = Trial({"", build}, scale).run(*open_cpu(1), DType::kF64);
      return std::pair{outcome.result, outcome.gradients};
    };
    const auto found = outcome_of(choice);
    for (size_t i = 0; i < draws.size(); ++i)
      draws[i] += outcome_of(choice.masks[i]) == found ? 1 : 0;
  }
  EXPECT_EQ(draws[0] + draws[2], 60);
  EXPECT_EQ(draws[1], 0);
  EXPECT_NEAR(draws[0], 15, 9);
}

TEST(LimitedAttention, HasBlocksThatDoNotGrowWithLength) {
  for (const DeviceKind device : {DeviceKind::kCpu, DeviceKind::kCuda}) {
    graph::Graph graph;
    const graph::Axis frames = graph.input_axis();
    const auto run_of = [&](int length) {
      const graph::Sizes sizes(graph, {{1}, {{length}}}, {device});
      return ops::attention_runs(sizes, frames, frames, {8, 64, 64, 64}, {128, 128, false, 1})
          .at(0);
    };
    EXPECT_EQ(run_of(200'000).queries, run_of(2000).queries);
    EXPECT_EQ(run_of(200'000).keys, run_of(2000).queries + 256);
  }
}

TEST_F(Definition, SpecAugmentCanFillWithTheUtterancesMean) {
  run("spec_augment");
  Vector expected = outcome.result;
  run("spec_augment_with_mean");
  for_each_utterance([&](int first, int length) {
    const int start = first * scale.width, count = length * scale.width;
    const auto x = arguments[0].begin() + start;
    std::replace(expected.begin() + start, expected.begin() + start + count, 0.0,
                 std::reduce(x, x + count) / count);
  });
  expect_result(expected, 1e-6);
  EXPECT_NE(outcome.result, arguments[0]);
}

TEST_F(Definition, DenseConvolution) {
  run("dense_conv2d");
  constexpr int kBins = 5;
  const int inputs = scale.width;
  const Vector &x = arguments[0], &weight = arguments[1], &bias = arguments[2];
  Vector expected;
  for_each_utterance([&](int first, int length) {
    for (int pixel = 0; pixel < (length + 1) / 2 * 3; ++pixel) {
      for (int out = 0; out < inputs / 2; ++out) {
        double sum = bias[out];
        for (int n = 0; n < inputs * 9; ++n) {
          const int frame = pixel / 3 * 2 + n % 9 / 3 - 1;
          const int bin = pixel % 3 * 2 + n % 3 - 1;
          if (frame < 0 || frame >= length || bin < 0 || bin >= kBins) continue;
          sum += weight[out * inputs * 9 + n] * x[((first + frame) * kBins + bin) * inputs + n / 9];
        }
        expected.push_back(sum);
      }
    }
  });
  expect_result(expected);
}

// Frames and bins take every remainder by the stride of 4.
TEST(FusedStem, IsItsTwoConvolutions) {
  for (int bins = 1; bins <= 9; ++bins) {
    const auto outcome_of = [&](bool fused) {
      const auto build = [&](Stage& s) {
        const Tensor x = s.input({s.frames, bins}, false);
        const Parameter first = s.parameter({s.width, 1, 3, 3}),
                        first_bias = s.parameter({s.width});
        const Parameter second = s.parameter({s.width, 1, 3, 3}), bias = s.parameter({s.width});
        return fused ? ops::stem_and_depthwise_conv2d(x, first, first_bias, second, bias)
                     : ops::depthwise_conv2d(ops::stem_conv2d(x, first, first_bias), second, bias);
      };
      const Scale scale{6, {1, 8, 2, 7, 3, 6, 4, 13}, std::vector<int>(8), {8}, 1 << 24};
      return Trial({"stem", build}, scale, {"fuse_stem"}).run(*open_cpu(1), DType::kF64);
    };
    const Trial::Outcome found = outcome_of(true), expected = outcome_of(false);
    EXPECT_LE(relative_error(found.result, expected.result, 1), 1e-12) << bins;
    for (size_t i = 1; i <= 4; ++i)
      EXPECT_LE(relative_error(found.gradients[i], expected.gradients[i], 1), 1e-12) << bins;
  }
}

TEST_F(Definition, DepthwiseConvolutionStopsAtEdges) {
  struct Case {
    const char* name;
    int taps, stride, dilation;
  };
  for (const Case& c : {Case{"depthwise_conv1d", 9, 1, 1},
                        {"dilated_conv1d", 5, 1, 2},
                        {"strided_depthwise_conv1d", 5, 2, 1}}) {
    run(c.name);
    const int width = scale.width;
    Vector expected;
    for_each_utterance([&](int first, int length) {
      for (int n = 0; n < (length + c.stride - 1) / c.stride * width; ++n) {
        double sum = arguments.size() > 2 ? arguments[2][n % width] : 0;
        for (int tap = 0; tap < c.taps; ++tap) {
          const int frame = n / width * c.stride + (tap - c.taps / 2) * c.dilation;
          if (frame < 0 || frame >= length) continue;
          sum += arguments[1][n % width * c.taps + tap] *
                 arguments[0][(first + frame) * width + n % width];
        }
        expected.push_back(sum);
      }
    });
    expect_result(expected);
  }
}

TEST_F(Definition, BatchNormTakesStatisticsByGroup) {
  run("batch_norm");
  const int width = scale.width;
  Vector expected = arguments[0];
  Vector tallies(4 * width);
  for (const auto& [first, count] : {std::pair{0, 45}, {45, 4}}) {
    for (int c = 0; c < width; ++c) {
      double sum = 0, squares = 0;
      for (int row = first; row < first + count; ++row) sum += expected[row * width + c];
      for (int row = first; row < first + count; ++row)
        squares += std::pow(expected[row * width + c] -= sum / count, 2);
      for (int row = first; row < first + count; ++row) {
        double& value = expected[row * width + c];
        value = value / std::sqrt(squares / count + 1e-5) * arguments[1][c] + arguments[2][c];
      }
      tallies[2 * c] += sum;
      tallies[2 * c + 1] += count;
      tallies[2 * (width + c)] += squares;
      tallies[2 * (width + c) + 1] += count - 1;
    }
  }
  expect_result(expected, 1e-9);
  EXPECT_LE(relative_error(outcome.tallies, tallies, 1), 1e-12);
}

TEST_F(Definition, Lstm) {
  run("lstm");
  const int width = scale.width;
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  Vector expected;
  for (const int labels : scale.labels) {
    Vector hidden(width), cell(width), gates(4 * width);
    for (int step = 0; step <= labels; ++step) {
      for (int g = 0; g < 4 * width; ++g) {
        gates[g] = std::inner_product(hidden.begin(), hidden.end(), &arguments[2][g * width],
                                      arguments[4][g]) +
                   std::inner_product(&arguments[1][g * width], &arguments[1][g * width] + width,
                                      &arguments[0][expected.size()], arguments[3][g]);
      }
      for (int c = 0; c < width; ++c) {
        cell[c] = sigmoid(gates[width + c]) * cell[c] +
                  sigmoid(gates[c]) * std::tanh(gates[2 * width + c]);
        hidden[c] = sigmoid(gates[3 * width + c]) * std::tanh(cell[c]);
      }
      expected.insert(expected.end(), hidden.begin(), hidden.end());
    }
  }
  expect_result(expected);
}

TEST_F(Definition, DropoutDropsItsShareAndRescalesTheRest) {
  run("dropout", Scale::large());
  double dropped = 0;
  for (size_t i = 0; i < outcome.result.size(); ++i) {
    if (outcome.result[i] == 0) {
      ++dropped;
    } else {
      ASSERT_DOUBLE_EQ(outcome.result[i], 6 * arguments[0][i]);
    }
  }
  EXPECT_NEAR(dropped / static_cast<double>(outcome.result.size()), 0.5, 0.01);
}

TEST_F(Definition, SpecAugmentZeroesWholeBandsAndSpans) {
  run("spec_augment", Scale::large());
  const int width = scale.width;
  int all_bands = 0, all_spans = 0;
  Vector expected = arguments[0];
  for_each_utterance([&](int first, int length) {
    std::vector<bool> frame_kept(length), bin_kept(width);
    for (int n = 0; n < length * width; ++n) {
      if (outcome.result[first * width + n] != 0)
        frame_kept[n / width] = bin_kept[n % width] = true;
    }
    for (int n = 0; n < length * width; ++n) {
      if (!frame_kept[n / width] || !bin_kept[n % width]) expected[first * width + n] = 0;
    }
    const auto bands = std::count(bin_kept.begin(), bin_kept.end(), false);
    const auto spans = std::count(frame_kept.begin(), frame_kept.end(), false);
    EXPECT_LT(bands, width);
    EXPECT_LT(spans, 0.9 * length);
    all_bands += bands;
    all_spans += spans;
  });
  expect_result(expected, 1e-7);
  EXPECT_GT(all_bands, 0);
  EXPECT_GT(all_spans, 0);
}

}  // namespace
}  // namespace headroom::selftest
