#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

#include "device/cpu/cpu_device.h"
#include "nn/search_output.h"
#include "tests/support/simulated_gpu.h"

namespace headroom::nn {
namespace {

using testing::ElementsAre;
using Labels = std::vector<int32_t>;
using Vector = std::vector<double>;

Vector random_values(uint64_t seed, int64_t count, double bound) {
  Vector values(count);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = bound * (2 * RandomKey{}.derive(seed).uniform(i) - 1);
  }
  return values;
}

Vector softmax(std::span<const double> logits) {
  Vector p(logits.size());
  std::transform(logits.begin(), logits.end(), p.begin(), [](double x) { return std::exp(x); });
  const double total = std::reduce(p.begin(), p.end());
  for (double& each : p) each /= total;
  return p;
}

int arg_max(const Vector& values) {
  return static_cast<int>(std::max_element(values.begin(), values.end()) - values.begin());
}

Labels plus(Labels labels, int label) {
  labels.push_back(label);
  return labels;
}

template <class Map, class Mass = std::identity>
Map likeliest(const Map& all, size_t count, Mass mass = {}) {
  std::vector<std::pair<typename Map::key_type, typename Map::mapped_type>> sorted(all.begin(),
                                                                                   all.end());
  std::sort(sorted.begin(), sorted.end(),
            [&](const auto& a, const auto& b) { return mass(a.second) > mass(b.second); });
  return {sorted.begin(), sorted.begin() + std::min(count, sorted.size())};
}

using Transcripts = std::map<Labels, double>;  // With their probabilities.

// A search over one batch, with guards round its buffers.
struct Problem {
  std::vector<int> lengths;
  int width;
  Vector input;
  graph::ParameterSet parameters;
  std::vector<Vector> weights;

  using Build = std::function<ops::SearchResult(graph::Tensor)>;
  std::vector<Decoded> solve(const Build& build, Device& device, DType type) const {
    graph::Graph graph;
    const graph::Tensor x = graph.input({graph.input_axis(), width});
    const SearchOutput decoder(build(x));
    const graph::Program program(graph, {});
    const graph::Layout layout(program, {{static_cast<int>(lengths.size())}, {lengths}},
                               {device.kind(), type}, 256);
    const graph::ModelState state(device, parameters, type, false);
    for (size_t i = 0; i < weights.size(); ++i) {
      device.write<double>(state.weights(parameters.parameters()[i].offset), type, weights[i]);
    }
    graph::Arena arena(device);
    graph::Execution execution(state, layout, arena);
    execution.set(x, input);
    execution.run();
    return decoder.results(execution);
  }
  std::vector<Decoded> solve(const Build& build) const {
    return solve(build, *open_cpu(1), DType::kF64);
  }

  std::span<const double> row(int utterance, int frame) const {
    const int first = std::reduce(lengths.begin(), lengths.begin() + utterance);
    return std::span(input).subspan((first + frame) * width, width);
  }

  // On the CPU and on the simulated GPU, against the best of `plain(utterance)`.
  void expect_best(const Build& build, const std::function<Transcripts(int)>& plain) const {
    const auto exact = solve(build);
    const auto teams = solve(build, test::simulated_gpu_or(*open_cpu(1)), DType::kF32);
    for (int i = 0; i < std::ssize(lengths); ++i) {
      const auto [labels, probability] = *likeliest(plain(i), 1).begin();
      EXPECT_EQ(ids_of(exact[i].labels), labels) << "utterance " << i;
      EXPECT_NEAR(exact[i].score, std::log(probability), 1e-10);
      EXPECT_EQ(teams[i].labels, exact[i].labels) << "utterance " << i;
      EXPECT_NEAR(teams[i].score, std::log(probability), 1e-3);
      int earliest = 0;
      for (const TimedLabel& label : exact[i].labels) {
        EXPECT_TRUE(earliest <= label.first && label.first < label.end && label.end <= lengths[i]);
        earliest = label.first;
      }
    }
  }
};

struct Ctc : Problem {
  int blank;

  Ctc(const std::vector<int>& frames, int tokens, int seed)
      : Problem{frames, tokens,
                random_values(seed, std::reduce(frames.begin(), frames.end()) * tokens, 2)},
        blank(seed % tokens) {}

  Build search(int beam) const {
    return [=, this](graph::Tensor x) { return ops::ctc_search(x, blank, beam); };
  }

  Transcripts enumerate(int utterance) const {
    Transcripts all;
    const std::function<void(int, int, const Labels&, double)> walk =
        [&](int frame, int previous, const Labels& labels, double mass) {
          if (frame == lengths[utterance]) return void(all[labels] += mass);
          const Vector p = softmax(row(utterance, frame));
          for (int token = 0; token < width; ++token) {
            const bool adds = token != blank && token != previous;
            walk(frame + 1, token, adds ? plus(labels, token) : labels, mass * p[token]);
          }
        };
    walk(0, blank, {}, 1);
    return all;
  }

  // With every label tried on every frame.
  Transcripts search_plainly(int utterance, size_t beam) const {
    struct Endings {
      double blank = 0, label = 0;
    };
    const auto total = [](const Endings& e) { return e.blank + e.label; };
    std::map<Labels, Endings> kept = {{{}, {1, 0}}};
    for (int frame = 0; frame < lengths[utterance]; ++frame) {
      const Vector p = softmax(row(utterance, frame));
      std::map<Labels, Endings> next;
      for (const auto& [labels, endings] : kept) {
        next[labels].blank += total(endings) * p[blank];
        for (int token = 0; token < width; ++token) {
          if (token == blank) continue;
          const bool again = !labels.empty() && labels.back() == token;
          if (again) next[labels].label += endings.label * p[token];
          next[plus(labels, token)].label += (again ? endings.blank : total(endings)) * p[token];
        }
      }
      kept = likeliest(next, beam, total);
    }
    Transcripts all;
    for (const auto& [labels, endings] : kept) all[labels] = total(endings);
    return all;
  }
};

TEST(CtcSearch, GreedyMergesRepeatsBeforeDroppingBlanks) {
  Ctc ctc({4, 1}, 2, 1);
  ctc.input = {9, 0, 9, 0, 0, 9, 9, 0, 9, 0};
  for (const int beam : {1, 3}) {
    ctc.blank = 1;
    const std::vector<Decoded> found = ctc.solve(ctc.search(beam));
    EXPECT_THAT(found[0].labels, ElementsAre(TimedLabel{0, 0, 2}, TimedLabel{0, 3, 4}));
    EXPECT_THAT(found[1].labels, ElementsAre(TimedLabel{0, 0, 1}));
    ctc.blank = 0;
    EXPECT_THAT(ctc.solve(ctc.search(beam))[0].labels, ElementsAre(TimedLabel{1, 2, 3}));
  }
}

TEST(CtcSearch, ABeamFindsWhatNoSinglePathShows) {
  Ctc ctc({2}, 2, 0);
  ctc.input = {std::log(0.6), std::log(0.4), std::log(0.6), std::log(0.4)};
  const Decoded greedy = ctc.solve(ctc.search(1))[0];
  const Decoded beam = ctc.solve(ctc.search(2))[0];
  EXPECT_THAT(greedy.labels, ElementsAre());
  EXPECT_NEAR(std::exp(greedy.score), 0.36, 1e-12);
  EXPECT_THAT(ids_of(beam.labels), ElementsAre(1));
  EXPECT_NEAR(std::exp(beam.score), 0.64, 1e-12);
}

TEST(CtcSearch, AWideBeamMatchesEnumeration) {
  for (int seed = 0; seed < 6; ++seed) {
    const Ctc ctc({5, 1, 3, 6}, 3, seed);
    ctc.expect_best(ctc.search(48), [&](int i) { return ctc.enumerate(i); });
  }
}

TEST(CtcSearch, ANarrowBeamMatchesThePlainAlgorithm) {
  for (int seed = 0; seed < 6; ++seed) {
    const Ctc ctc({30, 2, 17}, 11, seed);
    const int beam = 2 + seed;
    ctc.expect_best(ctc.search(beam), [&](int i) { return ctc.search_plainly(i, beam); });
  }
}

struct Transducer : Problem {
  static constexpr int kWidth = 4, kLayers = 2;
  ops::TransducerNetworks networks{};
  int tokens;

  // With a context, the predictor is the stateless one.
  Transducer(const std::vector<int>& frames, int token_count, const std::vector<int>& durations,
             int max_symbols, int seed, int context = 0)
      : Problem{frames, kWidth,
                random_values(seed, std::reduce(frames.begin(), frames.end()) * kWidth, 1)},
        tokens(token_count) {
    const auto add = [&](std::vector<int64_t> shape) {
      const auto parameter = parameters.add(std::to_string(weights.size()), std::move(shape), {});
      weights.push_back(random_values(100 * (seed + 1) + weights.size(), parameter.size, 1.5));
      return parameter;
    };
    networks.embedding = add({tokens, kWidth});
    if (context > 1) networks.context_weight = add({kWidth, kWidth, context});
    for (int layer = 0; layer < kLayers && context == 0; ++layer) {
      networks.layers.push_back({add({4 * kWidth, kWidth}), add({4 * kWidth, kWidth}),
                                 add({4 * kWidth}), add({4 * kWidth})});
    }
    networks.projection_weight = add({kWidth, kWidth});
    networks.projection_bias = add({kWidth});
    networks.output_weight = add({tokens + std::ssize(durations), kWidth});
    networks.output_bias = add({tokens + std::ssize(durations)});
    networks.activation = kernels::Activation::kTanh;
    networks.blank = seed % tokens;
    networks.durations = durations;
    networks.max_symbols = max_symbols;
  }

  Build search(int beam) const {
    return [=, this](graph::Tensor x) { return ops::transducer_search(x, networks, beam); };
  }

  Vector affine(size_t weight, size_t bias, const Vector& x) const {
    Vector y = weights[bias];
    for (size_t i = 0; i < weights[weight].size(); ++i) {
      y[i / kWidth] += weights[weight][i] * x[i % kWidth];
    }
    return y;
  }

  int context() const {
    return std::max(static_cast<int>(networks.context_weight.size) / (kWidth * kWidth), 1);
  }

  Vector convolve_last(Labels labels) const {
    labels.insert(labels.begin(), networks.blank);
    const auto embedded = [&](int back, int c) {
      return back < std::ssize(labels) ? weights[0][labels.rbegin()[back] * kWidth + c] : 0;
    };
    Vector y(kWidth);
    for (int c = 0; c < kWidth; ++c) {
      for (int n = 0; n < kWidth * context() && context() > 1; ++n)
        y[c] += weights[1][c * kWidth * context() + n] *
                embedded(context() - 1 - n % context(), n / context());
      y[c] = context() > 1 ? std::max(y[c], 0.0) : embedded(0, c);
    }
    return y;
  }

  // From the start of the sequence, so that no state is shared.
  Vector predict(const Labels& labels) const {
    if (networks.layers.empty())
      return affine(weights.size() - 4, weights.size() - 3, convolve_last(labels));
    const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
    std::vector hidden(kLayers, Vector(kWidth));
    std::vector cell = hidden;
    for (size_t step = 0; step <= labels.size(); ++step) {
      const auto embedded =
          weights[0].begin() + (step == 0 ? networks.blank : labels[step - 1]) * kWidth;
      Vector x(embedded, embedded + kWidth);
      for (int layer = 0; layer < kLayers; ++layer) {
        const Vector a = affine(4 * layer + 1, 4 * layer + 3, x);
        const Vector b = affine(4 * layer + 2, 4 * layer + 4, hidden[layer]);
        for (int c = 0; c < kWidth; ++c) {
          const auto gate = [&](int n) { return a[n * kWidth + c] + b[n * kWidth + c]; };
          double& memory = cell[layer][c];
          memory = sigmoid(gate(1)) * memory + sigmoid(gate(0)) * std::tanh(gate(2));
          x[c] = sigmoid(gate(3)) * std::tanh(memory);
        }
        hidden[layer] = x;
      }
    }
    return affine(weights.size() - 4, weights.size() - 3, hidden.back());
  }

  struct Node {
    int frame;
    Labels labels;
    auto operator<=>(const Node&) const = default;
  };

  // The probabilities of the tokens, and of the durations.
  std::pair<Vector, Vector> join(int utterance, const Node& node) const {
    Vector hidden = predict(node.labels);
    const std::span<const double> encoded = row(utterance, node.frame);
    for (int c = 0; c < kWidth; ++c) hidden[c] = std::tanh(hidden[c] + encoded[c]);
    const Vector logits = affine(weights.size() - 2, weights.size() - 1, hidden);
    return {softmax(std::span(logits).first(tokens)), softmax(std::span(logits).subspan(tokens))};
  }

  std::map<Node, double> arcs(int utterance, const Node& from) const {
    const auto [p, q] = join(utterance, from);
    const int frames = lengths[utterance];
    std::map<Node, double> all;
    for (int token = 0; token < tokens; ++token) {
      const bool blank = token == networks.blank;
      for (size_t n = 0; n < std::max<size_t>(q.size(), 1); ++n) {
        const int to = from.frame + (q.empty() ? int{blank} : networks.durations[n]);
        const double mass = p[token] * (q.empty() ? 1 : q[n]);
        if (blank && to > from.frame && to <= frames) all[{to, from.labels}] = mass;
        if (!blank && to < frames &&
            std::ssize(from.labels) < (from.frame + 1) * networks.max_symbols) {
          all[{to, plus(from.labels, token)}] = mass;
        }
      }
    }
    return all;
  }

  Transcripts enumerate(int utterance) const {
    Transcripts all;
    const std::function<void(const Node&, double)> walk = [&](const Node& node, double mass) {
      if (node.frame == lengths[utterance]) return void(all[node.labels] += mass);
      for (const auto& [to, p] : arcs(utterance, node)) walk(to, mass * p);
    };
    walk({}, 1);
    return all;
  }

  Transcripts search_plainly(int utterance, size_t beam) const {
    const auto diagonal = [&](const Node& node) {
      return node.frame == lengths[utterance] ? SIZE_MAX : node.frame + node.labels.size();
    };
    std::map<Node, double> kept = {{{}, 1}};
    while (true) {
      size_t earliest = SIZE_MAX;
      for (const auto& each : kept) earliest = std::min(earliest, diagonal(each.first));
      if (earliest == SIZE_MAX) break;
      std::map<Node, double> next;
      for (const auto& [node, mass] : kept) {
        if (diagonal(node) > earliest) {
          next[node] += mass;
          continue;
        }
        for (const auto& [to, p] : arcs(utterance, node)) next[to] += mass * p;
      }
      kept = likeliest(next, beam);
    }
    Transcripts all;
    for (const auto& [node, mass] : kept) all[node.labels] = mass;
    return all;
  }

  Transcripts search_by_frame(int utterance, size_t beam) const {
    Transcripts kept = {{{}, 1}};
    for (int frame = 0; frame < lengths[utterance]; ++frame) {
      std::map<std::pair<Labels, int>, double> extensions;
      for (const auto& [labels, mass] : kept) {
        const Vector p = join(utterance, {frame, labels}).first;
        for (int token = 0; token < tokens; ++token) extensions[{labels, token}] = mass * p[token];
      }
      kept.clear();
      for (const auto& [extension, mass] : likeliest(extensions, beam)) {
        const auto& [labels, token] = extension;
        const bool adds = token != networks.blank && token != networks.unknown;
        kept[adds ? plus(labels, token) : labels] += mass;
      }
    }
    const auto per_label = [&](const auto& each) {
      return std::log(each.second) / static_cast<double>(each.first.size() + context());
    };
    return {*std::ranges::max_element(kept, {}, per_label)};
  }

  Transcripts search_greedily(int utterance) const {
    Node node{};
    double mass = 1;
    for (int on_frame = 0; node.frame < lengths[utterance];) {
      const auto [p, q] = join(utterance, node);
      const int token = arg_max(p);
      int frames = q.empty() ? 0 : networks.durations[arg_max(q)];
      mass *= p[token] * (q.empty() ? 1 : q[arg_max(q)]);
      if (token != networks.blank) node.labels.push_back(token);
      if (token == networks.blank || ++on_frame == networks.max_symbols) {
        frames = std::max(frames, 1);
      }
      if (frames > 0) on_frame = 0;
      node.frame += frames;
    }
    return {{node.labels, mass}};
  }
};

TEST(StatelessSearch, MatchesThePlainAlgorithms) {
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    const int context = 1 + seed % 3;
    const Transducer several({7, 1, 12}, 5, {}, 2, seed, context);
    several.expect_best(several.search(1), [&](int i) { return several.search_greedily(i); });
    several.expect_best(several.search(3), [&](int i) { return several.search_plainly(i, 3); });
    Transducer modified({7, 1, 12}, 5, {}, 1, seed, context);
    modified.networks.unknown = (seed + 2) % 5;
    for (const int beam : {1, 3, 8}) {
      modified.expect_best(modified.search(beam),
                           [&](int i) { return modified.search_by_frame(i, beam); });
    }
  }
}

class TransducerSearch : public testing::TestWithParam<std::vector<int>> {};

TEST_P(TransducerSearch, GreedyMatchesThePlainAlgorithm) {
  for (int seed = 0; seed < 6; ++seed) {
    const Transducer t({14, 1, 9}, 5, GetParam(), 3, seed);
    t.expect_best(t.search(1), [&](int i) { return t.search_greedily(i); });
  }
}

TEST_P(TransducerSearch, AWideBeamMatchesEnumeration) {
  size_t labels = 0;
  for (int seed = 0; seed < 6; ++seed) {
    const Transducer t({4, 1, 3}, 3, GetParam(), 1, seed);
    t.expect_best(t.search(64), [&](int i) { return t.enumerate(i); });
    labels += likeliest(t.enumerate(0), 1).begin()->first.size();
  }
  EXPECT_GT(labels, 0);
}

TEST_P(TransducerSearch, ANarrowBeamMatchesThePlainAlgorithm) {
  for (int seed = 0; seed < 6; ++seed) {
    const int beam = 3 + seed % 3;
    const Transducer t({12, 2, 7}, 4, GetParam(), 2, seed);
    t.expect_best(t.search(beam), [&](int i) { return t.search_plainly(i, beam); });
  }
}

TEST_P(TransducerSearch, EndsOnLogitsThatAreNotNumbers) {
  Transducer t({5, 4}, 4, GetParam(), 2, 1);
  const std::vector<Decoded> sound = t.solve(t.search(4));
  std::fill_n(t.input.begin(), 5 * t.width, NAN);
  EXPECT_THAT(t.solve(t.search(1))[0].labels, ElementsAre());
  const std::vector<Decoded> found = t.solve(t.search(4));
  EXPECT_THAT(found[0].labels, ElementsAre());
  EXPECT_EQ(found[1].labels, sound[1].labels);
}

INSTANTIATE_TEST_SUITE_P(Durations, TransducerSearch,
                         testing::Values(std::vector<int>{}, std::vector{0, 1, 2},
                                         std::vector{1, 3}));

// With zero weights, the joint network's bias makes every choice.
std::vector<TimedLabel> over_six_frames(const std::vector<int>& durations, const Vector& bias) {
  Transducer t({6}, 2, durations, 5, 1);
  for (Vector& weight : t.weights) std::fill(weight.begin(), weight.end(), 0);
  t.weights.back() = bias;
  return t.solve(t.search(1))[0].labels;
}

TEST(GreedyTransducer, CapsLabelsAndAdvancesByTheDuration) {
  EXPECT_EQ(over_six_frames({}, {1, 0}).size(), 30);
  EXPECT_EQ(over_six_frames({0, 1, 3}, {1, 0, 1, 0, 0}).size(), 30);
  EXPECT_THAT(over_six_frames({0, 1, 4}, {1, 0, 0, 0, 1}),
              ElementsAre(TimedLabel{0, 0, 4}, TimedLabel{0, 4, 6}));
  EXPECT_THAT(over_six_frames({0, 1, 3}, {0, 1, 1, 0, 0}), ElementsAre());
}

}  // namespace
}  // namespace headroom::nn
