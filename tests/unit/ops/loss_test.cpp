#include <gtest/gtest.h>

#include <cmath>

#include "device/cpu/cpu_device.h"
#include "selftest/trial.h"
#include "tests/unit/ops/loss_problem.h"

namespace headroom::test {
namespace {

using selftest::relative_error;

Vector random_vector(RandomKey key, size_t count, double deviation) {
  Vector values(count);
  for (size_t i = 0; i < count; ++i) values[i] = deviation * key.normal(i);
  return values;
}

std::vector<int> random_labels(RandomKey key, int count, int choices) {
  std::vector<int> labels(count);
  for (int i = 0; i < count; ++i) labels[i] = static_cast<int>(key.below(choices, i));
  return labels;
}

double softmax(const double* logits, int count, int index) {
  double total = 0;
  for (int i = 0; i < count; ++i) total += std::exp(logits[i]);
  return std::exp(logits[index]) / total;
}

// Tries every output on every frame.
double ctc_by_enumeration(const LossProblem& p) {
  double total = 0;
  for (int path = 0; path < std::lround(std::pow(p.outputs, p.frames[0])); ++path) {
    std::vector<int> spelled;
    double probability = 1;
    for (int t = 0, rest = path, previous = -1; t < p.frames[0]; ++t, rest /= p.outputs) {
      const int output = rest % p.outputs;
      probability *= softmax(&p.logits[t * p.outputs], p.outputs, output);
      if (std::exchange(previous, output) != output && output != p.options.blank)
        spelled.push_back(output);
    }
    if (spelled == p.labels[0]) total += probability;
  }
  return total;
}

// Follows every arc from (t, u), with no memory of where it has been.
double transducer_by_enumeration(const LossProblem& p, int t, int u) {
  const int frames = p.frames[0];
  const int labels = static_cast<int>(p.labels[0].size());
  const int durations = static_cast<int>(p.options.durations.size());
  const int tokens = p.outputs - durations;
  const double* logits = &p.logits[(t * (labels + 1) + u) * p.outputs];
  const auto blank = [&](int jump) {
    const double rest = t + jump < frames ? transducer_by_enumeration(p, t + jump, u)
                                          : t + jump == frames && u == labels;
    return softmax(logits, tokens, p.options.blank) * rest;
  };
  const auto label = [&](int jump) {
    if (u == labels || t + jump >= frames) return 0.0;
    return softmax(logits, tokens, p.labels[0][u]) * transducer_by_enumeration(p, t + jump, u + 1);
  };
  if (durations == 0) return blank(1) + label(0);
  double total = 0;
  for (int i = 0; i < durations; ++i) {
    const int jump = p.options.durations[i];
    total += std::exp(-p.options.sigma) * softmax(logits + tokens, durations, i) *
             ((jump > 0 ? blank(jump) : 0) + label(jump));
  }
  return total;
}

LossProblem small_problem(RandomKey key, const std::vector<int>& durations, bool lattice) {
  LossProblem p{.frames = {1 + static_cast<int>(key.below(5, 0))},
                .labels = {random_labels(key.derive(0), static_cast<int>(key.below(5, 1)), 2)},
                .options = {.blank = 2, .durations = durations, .sigma = 0.05},
                .outputs = 3 + static_cast<int>(durations.size())};
  p.logits = random_vector(key.derive(1),
                           p.frames[0] * (lattice ? p.labels[0].size() + 1 : 1) * p.outputs, 2);
  return p;
}

// Returns whether there is no path.
bool expect_path_sum(const LossAnswer& answer, double probability) {
  EXPECT_LE(relative_error(answer.losses, Vector{-std::log(probability)}, 1), 1e-8);
  if (probability == 0) {
    EXPECT_EQ(answer.dlogits, Vector(answer.dlogits.size()));
  }
  return probability == 0;
}

TEST(CtcLoss, IsTheSumOverAllPaths) {
  const auto device = open_cpu(1);
  int impossible = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const LossProblem p = small_problem(RandomKey{}.derive(seed), {}, false);
    impossible += expect_path_sum(solve_ctc(p, *device, DType::kF64), ctc_by_enumeration(p));
  }
  EXPECT_GT(impossible, 5);
  EXPECT_LT(impossible, 60);
}

TEST(TransducerLoss, IsTheSumOverAllPaths) {
  const auto device = open_cpu(1);
  int impossible = 0;
  for (const std::vector<int>& durations :
       {std::vector<int>{}, {0, 1, 2, 3, 4}, {1, 2}, {0, 1, 3}}) {
    for (uint64_t seed = 0; seed < 40; ++seed) {
      const LossProblem p = small_problem(RandomKey{}.derive(seed), durations, true);
      impossible += expect_path_sum(solve_transducer(p, *device, DType::kF64),
                                    transducer_by_enumeration(p, 0, 0));
    }
  }
  EXPECT_GT(impossible, 5);
  EXPECT_LT(impossible, 40);
}

// With one frame, one label and even logits, the only path is the label and then the blank.
TEST(TransducerLoss, FastEmitAndClampChangeOnlyTheGradient) {
  const auto device = open_cpu(1);
  LossProblem p{.frames = {1},
                .labels = {{0}},
                .options = {.blank = 1, .fastemit = 0.5},
                .outputs = 2,
                .logits = Vector(4)};
  const LossAnswer boosted = solve_transducer(p, *device, DType::kF64);
  EXPECT_DOUBLE_EQ(boosted.losses[0], std::log(4));
  EXPECT_LE(relative_error(boosted.dlogits, Vector{-0.75, 0.75, 0.5, -0.5}, 1), 1e-12);
  p.options.clamp = 0.625;
  EXPECT_LE(relative_error(solve_transducer(p, *device, DType::kF64).dlogits,
                           Vector{-0.625, 0.625, 0.5, -0.5}, 1),
            1e-12);
}

TEST(TransducerLoss, OmegaGivesPlainRnnt) {
  const auto device = open_cpu(1);
  const LossProblem p{.frames = {1},
                      .labels = {{0}},
                      .options = {.blank = 1, .durations = {0, 1}, .sigma = 0.3, .omega = 1},
                      .outputs = 4,
                      .logits = {0, 0, 1, 2, 0, 0, 3, 4}};
  const LossAnswer answer = solve_transducer(p, *device, DType::kF64);
  EXPECT_DOUBLE_EQ(answer.losses[0], std::log(4));
  EXPECT_LE(relative_error(answer.dlogits, Vector{-0.5, 0.5, 0, 0, 0.5, -0.5, 0, 0}, 1), 1e-12);
}

TEST(TransducerLoss, OmegaIsDrawnForEachUtteranceWhateverItsBatch) {
  const auto device = open_cpu(1);
  const auto losses_of = [&](size_t first, size_t count) {
    const LossProblem p{.frames = std::vector(count, 1),
                        .labels = {count, {0}},
                        .options = {.blank = 1, .durations = {0, 1}, .omega = 0.25},
                        .outputs = 4,
                        .encoder = Vector(count),
                        .predictor = Vector(2 * count),
                        .weight = Vector(4),
                        .bias = Vector(4),
                        .first_utterance = first};
    return solve_transducer(p, *device, DType::kF64).losses;
  };
  // The only path has two even choices in RNN-T, and four in TDT.
  const Vector all = losses_of(0, 1000);
  const auto count_of = [&](double loss) {
    return std::ranges::count_if(all, [&](double each) { return std::abs(each - loss) < 1e-9; });
  };
  EXPECT_NEAR(count_of(std::log(4)), 250, 45);
  EXPECT_EQ(count_of(std::log(4)) + count_of(std::log(16)), 1000);
  EXPECT_EQ(losses_of(700, 40), Vector(all.begin() + 700, all.begin() + 740));
}

// Ten minutes at 25 frames and 14 characters a second.
TEST(CtcLoss, StaysAccurateOverTenMinutes) {
  const auto device = open_cpu(1);
  LossProblem p{.frames = {15'000},
                .labels = {random_labels({1}, 8400, 28)},
                .options = {.blank = 28},
                .outputs = 29};
  p.logits = random_vector({2}, size_t{15'000} * p.outputs, 2);
  const LossAnswer expected = solve_ctc(p, *device, DType::kF64);
  const LossAnswer found = solve_ctc(p, *device, DType::kF32);
  EXPECT_GT(expected.losses[0], 1e4);
  EXPECT_LE(relative_error(found.losses, expected.losses, 1), 1e-6);
  EXPECT_LE(relative_error(found.dlogits, expected.dlogits, 1), 1e-3);
}

TEST(TransducerLoss, StaysAccurateOverTwoMinutes) {
  const auto device = open_cpu(1);
  constexpr size_t kHidden = 8;
  const LossProblem p{
      .frames = {1500},
      .labels = {random_labels({1}, 500, 10)},
      .options = {.blank = 10, .durations = {0, 1, 2}, .activation = kernels::Activation::kTanh},
      .outputs = 14,
      .encoder = random_vector({2}, 1500 * kHidden, 1),
      .predictor = random_vector({3}, 501 * kHidden, 1),
      .weight = random_vector({4}, 14 * kHidden, 1),
      .bias = Vector(14),
      .tile_bytes = 1 << 20};
  const LossAnswer expected = solve_transducer(p, *device, DType::kF64);
  const LossAnswer found = solve_transducer(p, *device, DType::kF32);
  EXPECT_LE(relative_error(found.losses, expected.losses, 1), 1e-6);
  EXPECT_LE(relative_error(found.dencoder, expected.dencoder, 1), 1e-4);
  EXPECT_LE(relative_error(found.dweight, expected.dweight, 1), 1e-4);
}

}  // namespace
}  // namespace headroom::test
