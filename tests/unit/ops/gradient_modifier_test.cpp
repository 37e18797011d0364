// The ops that bend the gradient, against the penalties that define them.

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "device/cpu/cpu_device.h"
#include "families/zipformer/shared_attention.h"
#include "ops/nn/gradient_modifiers.h"
#include "ops/nn/limited.h"
#include "selftest/trial.h"

namespace headroom::selftest {
namespace {

using Vector = std::vector<double>;
using Build = std::function<Tensor(Stage&)>;

// Two groups, of 45 and of 4 rows.
const Scale kScale = Scale::awkward();
constexpr int kWidth = 6, kSecondGroup = 45;

Trial::Outcome run(const Trial& trial) { return trial.run(*open_cpu(1), DType::kF64); }

Vector derivative(const std::function<double(const Vector&)>& f, Vector x) {
  constexpr double kStep = 1e-6;
  Vector slopes(x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    const double middle = std::exchange(x[i], x[i] + kStep);
    const double above = f(x);
    x[i] = middle - kStep;
    slopes[i] = (above - f(x)) / (2 * kStep);
    x[i] = middle;
  }
  return slopes;
}

double norm(const Vector& x) {
  return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
}

Vector column(const Vector& rows, int index) {
  Vector values;
  for (size_t i = index; i < rows.size(); i += kWidth) values.push_back(rows[i]);
  return values;
}

// `bend(x, gradient)` is applied to each group's rows.
void expect_bent(const Build& build, const std::function<Vector(const Vector&, Vector)>& bend) {
  const Trial trial({"", build}, kScale);
  const Vector &x = trial.arguments[0], &incoming = trial.weights;
  const int split = kSecondGroup * kWidth;
  Vector expected =
      bend({x.begin(), x.begin() + split}, {incoming.begin(), incoming.begin() + split});
  for (const double value :
       bend({x.begin() + split, x.end()}, {incoming.begin() + split, incoming.end()}))
    expected.push_back(value);
  const Trial::Outcome found = run(trial);
  EXPECT_EQ(found.result, x);
  EXPECT_LE(relative_error(found.gradients[0], expected, 1), 1e-6);
  EXPECT_GT(relative_error(incoming, expected, 1), 1e-3);
}

TEST(Balancer, PushesEachChannelOfAGroupBackWithinBounds) {
  const auto distance = [](const Vector& x) {
    const auto count = static_cast<double>(x.size());
    const double mean = std::reduce(x.begin(), x.end()) / count, rms = norm(x) / std::sqrt(count);
    const double lean = mean / std::sqrt(rms * rms - mean * mean);
    const auto bound = [](double share) { return 0.8139535143 * std::atanh(2 * share - 1); };
    const double per_size = std::sqrt(std::numbers::pi / 2);
    return std::abs(lean - std::clamp(lean, bound(0.45), bound(0.52))) +
           std::abs(std::log(std::clamp(rms, 0.44 * per_size, 0.48 * per_size) / rms));
  };
  expect_bent(
      [](Stage& s) {
        return ops::balance(s.input(kWidth), {0.45, 0.52, 0.44, 0.48, 1}, {1, 4});
      },
      [&](const Vector& x, Vector gradient) {
        for (int c = 1; c < 5; ++c) {
          const Vector h = derivative(distance, column(x, c));
          const double rms = std::max(norm(h) / std::sqrt(h.size()), 1e-20);
          for (size_t row = 0; row < h.size(); ++row) {
            double& g = gradient[row * kWidth + c];
            g += 0.04 * std::abs(g) * h[row] / rms;
          }
        }
        return gradient;
      });
}

TEST(Whitening, ActsOnTheGroupsThatPassItsLimit) {
  constexpr int kPart = 3;
  constexpr double kLimit = 1.3;
  const auto metric = [](const Vector& x) {
    double squares = 0, trace = 0;
    for (int i = 0; i < kWidth; ++i) {
      for (int j = i / kPart * kPart; j < (i / kPart + 1) * kPart; ++j) {
        const Vector a = column(x, i), b = column(x, j);
        const double covariance = std::inner_product(a.begin(), a.end(), b.begin(), 0.0) -
                                  std::reduce(a.begin(), a.end()) *
                                      std::reduce(b.begin(), b.end()) /
                                      static_cast<double>(a.size());
        squares += covariance * covariance;
        trace += i == j ? covariance : 0;
      }
    }
    return kWidth * squares / (trace * trace);
  };
  int passed = 0;
  expect_bent(
      [](Stage& s) {
        return ops::whiten(s.input(kWidth), {kLimit, 1, 0.1, 2});
      },
      [&](const Vector& x, Vector gradient) {
        if (metric(x) < kLimit) return gradient;
        ++passed;
        const Vector h = derivative(metric, x);
        const double scale = 0.1 * norm(gradient) / norm(h);
        for (size_t i = 0; i < h.size(); ++i) gradient[i] += scale * h[i];
        return gradient;
      });
  EXPECT_EQ(passed, 1);
}

TEST(GradientModifiers, LeaveConstantChannelsFinite) {
  for (const double value : {0.0, 0.1, -3e4}) {
    Trial trial({"",
                 [](Stage& s) {
                   return ops::whiten(ops::balance(s.input(kWidth), {0.3, 0.7, 0.5, 1, 1}), {1, 1});
                 }},
                kScale);
    std::ranges::fill(trial.arguments[0], value);
    const Vector found = trial.run(*open_cpu(1), DType::kF32).gradients[0];
    EXPECT_LE(relative_error(found, trial.weights, 1), 0.2) << value;
  }
}

TEST(Limits, NegateWhatEachGroupWouldTakeFurtherOut) {
  constexpr double kLimit = 0.5;
  const Trial trial(
      {"",
       [](Stage& s) {
         const Tensor before = s.input(kWidth);
         const Tensor after = s.input(kWidth);
         return ops::bypass(before, after, s.parameter({kWidth}), {-kLimit, kLimit, 1});
       }},
      kScale);
  const Vector &before = trial.arguments[0], &after = trial.arguments[1],
               &share = trial.arguments[2];
  Vector by_group(size_t{2} * kWidth), expected(kWidth);
  for (int i = 0; i < std::ssize(before); ++i)
    by_group[(i / kWidth < kSecondGroup ? 0 : kWidth) + i % kWidth] +=
        trial.weights[i] * (after[i] - before[i]);
  int negated = 0;
  for (int i = 0; i < 2 * kWidth; ++i) {
    const bool strays = std::abs(share[i % kWidth]) > kLimit && by_group[i] * share[i % kWidth] < 0;
    expected[i % kWidth] += strays ? -by_group[i] : by_group[i];
    negated += strays ? 1 : 0;
  }
  EXPECT_LE(relative_error(run(trial).gradients[2], expected, 1), 1e-12);
  EXPECT_GT(negated, 0);
}

TEST(SharedAttention, PenalizesScoresBeyondTheLimit) {
  constexpr double kLimit = 0.4, kPenalty = 0.125;
  // One head of width 1: the columns are q, k and r, and every position's p is the same.
  Trial trial({"",
               [](Stage& s) {
                 const Tensor projections = s.input(3);
                 const graph::Axis offsets = s.graph.batch_axis(
                     graph::AffineLength{.base = s.frames, .scale = 2, .offset = -1});
                 const zipformer::SharedAttention weights{
                     projections, s.input({offsets, 1}), 1, {s.graph, {}, nullptr}};
                 return weights(s.input(2), 1,
                                {.penalty_chance = 1, .score_limit = kLimit, .penalty = kPenalty});
               }},
              kScale);
  std::ranges::fill(trial.arguments[1], 0.5);
  std::ranges::fill(trial.weights, 0);
  const auto penalty = [](const Vector& x) {
    double total = 0;
    size_t first = 0;
    for (const int length : kScale.frames) {
      for (size_t i = first; i < first + length; ++i) {
        for (size_t j = first; j < first + length; ++j)
          total += std::max(std::abs(x[3 * i] * x[3 * j + 1] + 0.5 * x[3 * i + 2]) - kLimit, 0.0);
      }
      first += length;
    }
    return kPenalty * total;
  };
  EXPECT_LE(relative_error(run(trial).gradients[0], derivative(penalty, trial.arguments[0]), 1),
            1e-6);
}

}  // namespace
}  // namespace headroom::selftest
