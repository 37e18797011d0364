// The simple and the pruned loss against their definitions in float64.

#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "device/cpu/cpu_device.h"
#include "graph/runtime/execution.h"
#include "ops/loss/simple_loss.h"
#include "selftest/trial.h"
#include "tests/support/simulated_gpu.h"

namespace headroom::selftest {
namespace {

using Vector = std::vector<double>;
using Table = std::vector<Vector>;

constexpr int kTokens = Stage::kBlank + 1;
constexpr double kShare = 0.25;

Vector log_softmax(Vector logits) {
  double total = 0;
  for (const double logit : logits) total += std::exp(logit);
  for (double& logit : logits) logit -= std::log(total);
  return logits;
}

// One utterance's arcs, as probabilities by frame and step.
struct Lattice {
  int frames, steps;
  Table blank{size_t(frames), Vector(steps)}, label = blank;

  Table from_start() const {
    Table alpha(frames + 1, Vector(steps + 1));
    alpha[0][0] = 1;
    for (int t = 0; t < frames; ++t) {
      for (int u = 0; u < steps; ++u) {
        alpha[t + 1][u] += alpha[t][u] * blank[t][u];
        alpha[t][u + 1] += alpha[t][u] * label[t][u];
      }
    }
    return alpha;
  }
  double likelihood() const { return from_start()[frames][steps - 1]; }

  // The share of the paths that take an arc, by leaving it out.
  double occupancy(Table Lattice::*kind, int t, int u) const {
    Lattice without = *this;
    (without.*kind)[t][u] = 0;
    return 1 - without.likelihood() / likelihood();
  }

  // Kuang et al., 2022, section 3.2.
  std::vector<int> window_starts(int range) const {
    std::vector<int> starts(frames, steps - range);
    for (int t = 0; t + 1 < frames; ++t) {
      double best = -2;
      for (int start = 0; start + range <= steps; ++start) {
        double kept = start > 0 ? -occupancy(&Lattice::label, t, start - 1) : 0;
        for (int u = start; u < start + range; ++u) kept += occupancy(&Lattice::blank, t, u);
        if (kept > best) std::tie(best, starts[t]) = std::pair(kept, start);
      }
    }
    const auto take_suffix_minima = [&] {
      for (int t = frames - 2; t >= 0; --t) starts[t] = std::min(starts[t], starts[t + 1]);
    };
    take_suffix_minima();
    for (int t = 0; t < frames; ++t) starts[t] = (range - 1) * t - starts[t];
    take_suffix_minima();
    for (int t = 0; t < frames; ++t) starts[t] = (range - 1) * t - std::max(starts[t], 0);
    return starts;
  }
};

// Both losses on the same two inputs. The joint network is tanh, with the identity as its weight.
class Problem {
 public:
  explicit Problem(uint64_t seed) : key_(RandomKey{}.derive(seed)) {
    for (int i = 0; i < 3; ++i) {
      frames_.push_back(1 + static_cast<int>(key_.below(9, i)));
      labels_.emplace_back(key_.below(11, 10 + i));
      for (size_t n = 0; n < labels_.back().size(); ++n)
        labels_.back()[n] = static_cast<int>(key_.derive(i).below(Stage::kBlank, n));
    }
  }

  struct Answer {
    Vector simple, joint, dencoder, dpredictor;
    std::vector<int> starts;
  };

  // With a range of 0, the joint's loss is exact.
  Answer solve(int range, Device& device, DType type, int64_t tile_bytes) const {
    Stage s(kTokens);
    const Tensor encoder = s.input(kTokens), predictor = s.input({s.steps, kTokens});
    const Parameter weight = s.parameter({kTokens, kTokens}), bias = s.parameter({kTokens});
    const ops::SimpleLoss simple = ops::simple_loss(encoder, predictor, s.history,
                                                    {Stage::kBlank, kShare, std::max(range, 2)});
    const Tensor joint =
        ops::transducer_loss(encoder, predictor, s.history, weight, bias,
                             {.blank = Stage::kBlank,
                              .activation = kernels::Activation::kTanh,
                              .windows = range > 0 ? simple.windows : ops::Windows{}});
    for (const Tensor& each : {simple.losses, simple.windows.starts, joint}) s.graph.output(each);
    const Tensor weights = s.graph.differentiate(joint);

    graph::BatchShape shape{{utterances()}, {frames_, {}}};
    for (int i = 0; i < utterances(); ++i) shape.lengths[1].push_back(steps(i));
    const graph::Program program(s.graph, {.backward = true});
    const graph::Layout layout(program, shape, {device.kind(), type, tile_bytes}, 256);
    graph::ModelState state(device, s.parameters, type, true);
    Vector identity(size_t{kTokens} * kTokens);
    for (size_t i = 0; i < identity.size(); i += kTokens + 1) identity[i] = 1;
    device.write<double>(state.weights(weight.offset), type, identity);
    graph::Arena arena(device);
    graph::Execution execution(state, layout, arena);
    Vector by_frame, by_step;
    auto history = execution.input<int32_t>(s.history).begin();
    for (int i = 0; i < utterances(); ++i) {
      for (int t = 0; t < frames_[i]; ++t) std::ranges::copy(row(i, 0, t), back_inserter(by_frame));
      for (int u = 0; u < steps(i); ++u) std::ranges::copy(row(i, 1, u), back_inserter(by_step));
      *history++ = Stage::kBlank;
      history = std::copy(labels_[i].begin(), labels_[i].end(), history);
    }
    execution.set(encoder, by_frame);
    execution.set(predictor, by_step);
    execution.set(weights, Vector(utterances(), 1));
    execution.run();
    Answer answer{execution.value(simple.losses), execution.value(joint),
                  execution.gradient(encoder), execution.gradient(predictor)};
    for (const float bits : execution.value<float>(simple.windows.starts))
      answer.starts.push_back(std::bit_cast<int32_t>(bits));
    return answer;
  }

  Answer define(int range) const {
    Answer answer;
    for (int i = 0; i < utterances(); ++i) {
      const Lattice simple = lattice(i, true);
      const int labels = steps(i) - 1;
      const int window = std::min(std::max(range, (labels - 1) / frames_[i] + 2), steps(i));
      const std::vector<int> starts = simple.window_starts(window);
      Lattice pruned = lattice(i, false);
      for (int t = 0; t < frames_[i]; ++t) {
        for (int u = 0; u < steps(i); ++u) {
          if (u < starts[t] || u >= starts[t] + window) pruned.blank[t][u] = pruned.label[t][u] = 0;
        }
      }
      answer.simple.push_back(-std::log(simple.likelihood()));
      answer.joint.push_back(-std::log(pruned.likelihood()));
      answer.starts.insert(answer.starts.end(), starts.begin(), starts.end());
    }
    return answer;
  }

 private:
  int utterances() const { return static_cast<int>(frames_.size()); }
  int steps(int utterance) const { return static_cast<int>(labels_[utterance].size()) + 1; }

  Vector row(int utterance, int side, int position) const {
    Vector values(kTokens);
    for (int c = 0; c < kTokens; ++c)
      values[c] = key_.derive(100 + 2 * utterance + side).derive(position).normal(c);
    return values;
  }

  Lattice lattice(int i, bool simple) const {
    Lattice arcs{frames_[i], steps(i)};
    for (int t = 0; t < arcs.frames; ++t) {
      for (int u = 0; u < arcs.steps; ++u) {
        Vector logits = row(i, 0, t);
        const Vector alone = row(i, 1, u);
        for (int c = 0; c < kTokens; ++c)
          logits[c] = simple ? logits[c] + alone[c] : std::tanh(logits[c] + alone[c]);
        const auto probability = [&](int token) {
          return std::exp(std::lerp(log_softmax(logits)[token], log_softmax(alone)[token],
                                    simple ? kShare : 0));
        };
        arcs.blank[t][u] = probability(Stage::kBlank);
        arcs.label[t][u] = u + 1 < arcs.steps ? probability(labels_[i][u]) : 0;
      }
    }
    return arcs;
  }

  RandomKey key_;
  std::vector<int> frames_;
  std::vector<std::vector<int>> labels_;
};

constexpr int kSeeds = 25;

TEST(PrunedLoss, FollowsItsDefinition) {
  const auto cpu = open_cpu(1);
  for (int seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem(seed);
    const int range = 2 + seed % 4;
    const Problem::Answer expected = problem.define(range);
    for (const auto& [device, type, limit] : {std::tuple{cpu.get(), DType::kF64, 1e-12},
                                              {&test::simulated_gpu_or(*cpu), DType::kF32, 1e-5}}) {
      const Problem::Answer found =
          problem.solve(range, *device, type, seed % 2 == 0 ? 1 : 1 << 20);
      EXPECT_EQ(found.starts, expected.starts);
      EXPECT_LE(relative_error(found.simple, expected.simple, 1), limit);
      EXPECT_LE(relative_error(found.joint, expected.joint, 1), limit);
    }
  }
}

TEST(PrunedLoss, IsNeverBelowTheExactOneAndEqualsItOverTheWholeLattice) {
  const auto device = open_cpu(1);
  int higher = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const auto solve = [&](int range) {
      return Problem(seed).solve(range, *device, DType::kF64, 900);
    };
    const Problem::Answer exact = solve(0), whole = solve(11);
    EXPECT_EQ(whole.joint, exact.joint);
    EXPECT_EQ(whole.dencoder, exact.dencoder);
    EXPECT_EQ(whole.dpredictor, exact.dpredictor);
    for (const int range : {1, 2, 3, 6}) {
      const Vector pruned = solve(range).joint;
      for (size_t i = 0; i < pruned.size(); ++i) {
        EXPECT_TRUE(std::isfinite(pruned[i]));
        EXPECT_GE(pruned[i], exact.joint[i] - 1e-12);
        higher += pruned[i] > exact.joint[i] + 1e-3 ? 1 : 0;
      }
    }
  }
  EXPECT_GT(higher, kSeeds);
}

}  // namespace
}  // namespace headroom::selftest
