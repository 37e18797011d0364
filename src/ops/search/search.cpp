#include "ops/search/search.h"

#include <algorithm>

#include "graph/runtime/context.h"
#include "kernels/conv/context_conv.h"
#include "kernels/nn/copy.h"
#include "kernels/nn/lstm.h"
#include "kernels/search/search.h"

namespace headroom::ops {
namespace {

using graph::Axis;
using graph::Context;
using graph::Element;
using graph::Graph;
using graph::Node;
using graph::Sizes;
using kernels::Agenda;
using kernels::Search;

// The hypotheses and the results of any search.
class Beams {
 public:
  struct Shape {
    Axis frames;
    int beam, tokens, durations, blank;
    int best_labels;  // The number of top labels that may extend a hypothesis.
    int labels_per_frame, steps_per_frame;
  };

  Beams(Node& node, const Shape& shape) : shape_(shape), guide_(node.input("guide")) {
    node.require(shape.beam >= 1 && shape.tokens >= 2, "there is nothing to search");
    constexpr int kIntegers = sizeof(kernels::Emission) / sizeof(int32_t);
    result_ = {node.result({.axis = Graph::utterances(), .element = Element::kWide}),
               node.saved({.axis = Graph::utterances(), .element = Element::kInt32}),
               node.saved({shape.frames, kIntegers * shape.labels_per_frame, 1, Element::kInt32})};
  }

  int64_t slots(const Sizes& sizes) const { return int64_t{sizes.utterances()} * shape_.beam; }

  // For `rows` of logits at a time.
  Search take_search(Carver& memory, const Sizes& sizes, int64_t rows) const {
    const int best = std::min(shape_.best_labels, shape_.tokens - 1);
    const int candidates = shape_.beam * (best + 1) * std::max(shape_.durations, 1);
    const int traces = shape_.steps_per_frame * shape_.beam;
    return {.ranked = {.tokens = shape_.tokens,
                       .durations = shape_.durations,
                       .blank = shape_.blank,
                       .best_count = best,
                       .best = memory.take_array<int32_t>(rows * best),
                       .normalizers = memory.take(2 * rows, wide(sizes.type()))},
            .beam = shape_.beam,
            .traces_per_frame = traces,
            .candidates = candidates,
            .hypotheses = memory.take_array<kernels::Hypothesis>(slots(sizes)),
            .next = memory.take_array<kernels::Hypothesis>(slots(sizes)),
            .chosen = memory.take_array<int32_t>(slots(sizes)),
            .candidate_scores = memory.take_array<double>(int64_t{sizes.utterances()} * candidates),
            .candidate_keys = memory.take_array<uint64_t>(int64_t{sizes.utterances()} * candidates),
            .traces = memory.take_array<kernels::Trace>(sizes.total(shape_.frames) * traces)};
  }

  Search start(Context& c, const Matrix& logits) const {
    const Search search = prepare(c, logits);
    c.run(kernels::StartSearch{search});
    return search;
  }

  Search prepare(Context& c, const Matrix& logits) const {
    Search search = take_search(c.workspace(), c.sizes(), logits.rows);
    search.frames = c.ragged(shape_.frames);
    search.guide = c.value(guide_).data.as<kernels::SearchGuide>();
    search.ranked.logits = logits.data;
    search.ranked.stride = static_cast<int>(logits.stride);
    return search;
  }

  void finish(Context& c, const Search& search) const {
    c.run(kernels::FinishSearch{
        search, shape_.labels_per_frame, c.value(result_.emissions).data.as<kernels::Emission>(),
        c.value(result_.counts).data.as<int32_t>(), c.value(result_.scores).data});
  }

 private:
  Shape shape_;
  Tensor guide_;
  SearchResult result_;
};

SearchResult outputs_of(Tensor scores) {
  return {scores, scores.graph->sibling(scores, 1), scores.graph->sibling(scores, 2)};
}

class CtcSearch final : public graph::Op {
 public:
  explicit CtcSearch(Node& node)
      : logits_(node.input("logits")),
        beams_(node, shape_for(node.get<int>("blank"), node.get<int>("beam"))) {}

  void measure_workspace(Carver& memory, const Sizes& sizes, graph::Pass /*pass*/) const override {
    beams_.take_search(memory, sizes, logits_.shape.rows(sizes));
  }

  void forward(Context& c) const override {
    const Search search = beams_.start(c, c.value(logits_));
    c.run(kernels::RankLogits{search.ranked, c.rows(logits_)});
    c.run(kernels::CtcSearch{search});
    beams_.finish(c, search);
  }

 private:
  // A prefix's own last label may score less than its rank says, so one more label than the beam is
  // tried.
  Beams::Shape shape_for(int blank, int beam) const {
    return {.frames = logits_.axis(),
            .beam = beam,
            .tokens = logits_.width(),
            .durations = 0,
            .blank = blank,
            .best_labels = beam > 1 ? beam + 1 : 1,
            .labels_per_frame = 1,
            .steps_per_frame = 1};
  }

  Tensor logits_;
  Beams beams_;
};

class BestTokens final : public graph::Op {
 public:
  explicit BestTokens(Node& node)
      : logits_(node.input("logits")),
        blank_(node.get<int>("blank")),
        labels_(node.get<int>("labels")),
        tokens_(node.result({logits_.axis(), 2 * (1 + labels_), 1, Element::kWide})) {}

  void measure_workspace(Carver& memory, const Sizes& sizes, graph::Pass /*pass*/) const override {
    take_ranks(memory, sizes);
  }

  void forward(Context& c) const override {
    kernels::RankedLogits ranked = take_ranks(c.workspace(), c.sizes());
    ranked.logits = c.value(logits_).data;
    ranked.stride = static_cast<int>(c.value(logits_).stride);
    c.run(kernels::RankLogits{ranked, c.rows(logits_)});
    c.run(kernels::ListBestTokens{ranked, c.rows(logits_), c.value(tokens_).data});
  }

 private:
  kernels::RankedLogits take_ranks(Carver& memory, const Sizes& sizes) const {
    const int64_t rows = logits_.shape.rows(sizes);
    return {.tokens = logits_.width(),
            .blank = blank_,
            .best_count = labels_,
            .best = memory.take_array<int32_t>(rows * labels_),
            .normalizers = memory.take(2 * rows, wide(sizes.type()))};
  }

  Tensor logits_;
  int blank_, labels_;
  Tensor tokens_;
};

constexpr auto kNetworksFields = [](TransducerNetworks& networks, auto visit) {
  visit("embedding", networks.embedding);
  int layers = static_cast<int>(networks.layers.size());
  visit("layers", layers);
  networks.layers.resize(layers);
  for (int layer = 0; layer < layers; ++layer) {
    kLstmFields(networks.layers[layer], [&](const char* name, Parameter& weight) {
      visit(name + std::to_string(layer), weight);
    });
  }
  visit("context_weight", networks.context_weight);
  visit("projection_weight", networks.projection_weight);
  visit("projection_bias", networks.projection_bias);
  visit("activation", networks.activation);
  visit("output_weight", networks.output_weight);
  visit("output_bias", networks.output_bias);
  visit("blank", networks.blank);
  visit("unknown", networks.unknown);
  visit("durations", networks.durations);
  visit("max_symbols", networks.max_symbols);
};

int context_of(const TransducerNetworks& networks) {
  return networks.context_weight ? networks.context_weight.columns() / kernels::kContextGroup : 1;
}

// Holds the predictor's state for each hypothesis in a cell, and advances it after a label.
class Predictor {
 public:
  Predictor(Carver& memory, const TransducerNetworks& networks, int64_t cells, DType type)
      : networks_(networks) {
    const int64_t width = networks.embedding.columns();
    const auto take_state = [&] {
      return State{memory.take_matrix(cells, width, type),
                   memory.take_matrix(cells, width, wide(type))};
    };
    states_.resize(networks.layers.size());
    std::generate(states_.begin(), states_.end(), take_state);
    before_ = take_state();
    after_ = take_state();
    gates_ = memory.take_matrix(states_.empty() ? 0 : cells, 4 * width, wide(type));
    earlier_ = memory.take_matrix((context_of(networks) - 1) * cells, width, type);
    context_ = memory.take_matrix(context_of(networks) * cells, width, type);
    projected_ = memory.take_matrix(cells, networks.projection_weight.rows, type);
    predictions_ = memory.take_matrix(cells, networks.projection_weight.rows, type);
  }

  Pointer predictions() const { return predictions_.data; }

  void reset(Device& device) const {
    const auto zero = [&](const Matrix& m) {
      device.zero(m.data, m.rows * m.columns * size_of(m.type));
    };
    for (const State& state : states_) {
      zero(state.hidden);
      zero(state.cell);
    }
    if (networks_.context_weight) zero(earlier_);
  }

  // A layer's old states are all read before a new one is written, so the cells may overlap.
  void step(Context& c, const Agenda& agenda, int rows) const {
    const auto move = [&](const Matrix& from, const Matrix& to, const int32_t* index,
                          bool scatter) {
      c.device().run(to.type, kernels::MoveRows{from.data, to.data, index, rows,
                                                static_cast<int>(to.columns), scatter});
    };
    const Matrix x = after_.hidden.slice(0, rows);  // Each layer's input, and then its output.
    const Matrix gates = gates_.slice(0, rows);
    if (networks_.context_weight) {
      const int cells = static_cast<int>(predictions_.rows);
      const int last = context_of(networks_) - 1;
      const auto at = [&](const Matrix& m, int64_t place) { return m.slice(place * cells, cells); };
      move(c.value(networks_.embedding), at(context_, last), agenda.labels, false);
      for (int i = 0; i < last; ++i)
        move(at(earlier_, i), at(context_, i), agenda.from_cells, false);
      for (int i = 0; i < last; ++i)
        move(at(context_, i + 1), at(earlier_, i), agenda.to_cells, true);
      c.run(kernels::ContextConvForward{{{.rows = rows},
                                         static_cast<int>(x.columns),
                                         last + 1,
                                         cells,
                                         at(context_, last).data,
                                         c.value(networks_.context_weight).data},
                                        x.data});
    } else {
      move(c.value(networks_.embedding), x, agenda.labels, false);
    }
    for (size_t layer = 0; layer < states_.size(); ++layer) {
      const LstmWeights& weights = networks_.layers[layer];
      move(states_[layer].hidden, before_.hidden, agenda.from_cells, false);
      move(states_[layer].cell, before_.cell, agenda.from_cells, false);
      c.multiply({x, c.value(weights.input_weight).t(), gates});
      c.multiply({before_.hidden.slice(0, rows), c.value(weights.hidden_weight).t(), gates, true});
      c.run(kernels::LstmCellForward{gates.data, c.value(weights.input_bias).data,
                                     c.value(weights.hidden_bias).data, before_.cell.data,
                                     after_.cell.data, x.data, rows, static_cast<int>(x.columns)});
      move(x, states_[layer].hidden, agenda.to_cells, true);
      move(after_.cell, states_[layer].cell, agenda.to_cells, true);
    }
    c.multiply({x, c.value(networks_.projection_weight).t(), projected_.slice(0, rows), false, 1,
                c.value(networks_.projection_bias).data});
    move(projected_, predictions_, agenda.to_cells, true);
  }

 private:
  struct State {
    Matrix hidden, cell;
  };

  const TransducerNetworks& networks_;
  std::vector<State> states_;  // By layer.
  State before_{}, after_{};   // Like the gates and `projected_`, with the rows of one step.
  Matrix gates_{}, projected_{}, predictions_{};
  // Embeddings, the oldest first: each cell's last ones, and all that a step's rows see.
  Matrix earlier_{}, context_{};
};

class TransducerSearch final : public graph::Op {
 public:
  explicit TransducerSearch(Node& node)
      : encoder_(node.input("encoder")),
        networks_(node.arguments.read_fields<TransducerNetworks>(kNetworksFields)),
        beams_(node, {.frames = encoder_.axis(),
                      .beam = node.get<int>("beam"),
                      .tokens = networks_.embedding.rows,
                      .durations = static_cast<int>(networks_.durations.size()),
                      .blank = networks_.blank,
                      .best_labels = node.get<int>("beam"),
                      .labels_per_frame = networks_.max_symbols,
                      .steps_per_frame = networks_.max_symbols + 1}),
        chunk_frames_(node.get<int>("chunk_frames")) {
    node.require(chunk_frames_ == 0 || node.get<int>("beam") == 1, "a stream's search is greedy");
    node.require(encoder_.width() == networks_.output_weight.columns() &&
                     networks_.output_weight.rows ==
                         networks_.embedding.rows + std::ssize(networks_.durations),
                 "the widths do not match");
    node.require(networks_.durations.size() <= kernels::kMaxDurations,
                 "there are too many durations");
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, graph::Pass /*pass*/) const override {
    // Constructing a predictor is what takes its memory.
    if (chunk_frames_ == 0) Predictor{memory, networks_, beams_.slots(sizes), sizes.type()};
    beams_.take_search(memory, sizes, take_workspace(memory, sizes).logits.rows);
  }

  void measure_carried(Carver& memory, int streams, DType type) const override {
    if (chunk_frames_ == 0) return;
    [[maybe_unused]] const Predictor takes_its_memory(memory, networks_, streams, type);
    memory.take_array<kernels::Hypothesis>(streams);
  }

  void forward(Context& c) const override {
    const bool streams = chunk_frames_ > 0;
    Carver carried = streams ? c.carried() : Carver{};
    const Predictor predictor(streams ? carried : c.workspace(), networks_,
                              streams ? c.streams() : beams_.slots(c.sizes()), c.type());
    const Workspace w = take_workspace(c.workspace(), c.sizes());
    Search search = beams_.prepare(c, w.logits);
    search.is_chunk = streams;
    if (streams) search.hypotheses = carried.take_array<kernels::Hypothesis>(c.streams());
    if (streams && c.step().number > 1) {
      c.run(kernels::ResumeSearch{search, chunk_frames_});
    } else {
      c.run(kernels::StartSearch{search});
      predictor.reset(c.device());
    }
    kernels::TransducerStep step{search, networks_.max_symbols};
    std::copy(networks_.durations.begin(), networks_.durations.end(), step.durations);
    while (true) {
      Agenda::Counts rows{};
      c.run(kernels::FillAgenda{search, w.agenda});
      c.device().download(&rows, {w.agenda.counts}, sizeof rows);
      if (rows.due == 0) break;
      if (rows.emitted > 0) predictor.step(c, w.agenda, rows.emitted);
      c.run(kernels::JoinHypotheses{search, w.agenda.due, rows.due, encoder_.width(),
                                    networks_.activation, c.value(encoder_).data,
                                    predictor.predictions(), w.hidden.data});
      c.multiply({w.hidden.slice(0, rows.due), c.value(networks_.output_weight).t(),
                  w.logits.slice(0, rows.due), false, 1, c.value(networks_.output_bias).data});
      c.run(kernels::RankLogits{search.ranked, rows.due});
      if (networks_.is_modified()) {
        c.run(kernels::ModifiedStep{search, networks_.unknown, context_of(networks_)});
      } else {
        c.run(step);
      }
    }
    beams_.finish(c, search);
  }

 private:
  struct Workspace {
    Agenda agenda;
    Matrix hidden, logits;
  };

  Workspace take_workspace(Carver& memory, const Sizes& sizes) const {
    const int64_t slots = beams_.slots(sizes);
    const DType type = sizes.type();
    const auto list = [&] { return memory.take_array<int32_t>(slots); };
    const int outputs = networks_.output_weight.rows;
    const int stride = round_up(outputs, 8);
    return {{memory.take_array<Agenda::Counts>(1), list(), list(), list(), list()},
            memory.take_matrix(slots, encoder_.width(), type),
            {memory.take(slots * stride, type), type, slots, outputs, stride}};
  }

  Tensor encoder_;
  TransducerNetworks networks_;
  Beams beams_;
  int chunk_frames_;
};

}  // namespace

Tensor guide_input(Graph& graph) {
  constexpr int kIntegers = sizeof(kernels::SearchGuide) / sizeof(int32_t);
  return graph.input(
      {graph.batch_axis(graph::AffineLength{.offset = 1}), kIntegers, 1, Element::kInt32});
}

Tensor best_tokens(Tensor logits, int blank, int labels) {
  return logits.graph->add<BestTokens>("best tokens",
                                       {{"logits", logits}, {"blank", blank}, {"labels", labels}});
}

SearchResult ctc_search(Tensor logits, int blank, int beam, Tensor guide) {
  return outputs_of(logits.graph->add<CtcSearch>(
      "CTC search", {{"logits", logits}, {"blank", blank}, {"beam", beam}, {"guide", guide}}));
}

SearchResult transducer_search(Tensor encoder, const TransducerNetworks& networks, int beam,
                               Tensor guide, int chunk_frames) {
  const graph::Arguments arguments = {
      {"encoder", encoder}, {"beam", beam}, {"guide", guide}, {"chunk_frames", chunk_frames}};
  return outputs_of(encoder.graph->add<TransducerSearch>(
      "transducer search", arguments.with_fields(networks, kNetworksFields)));
}

}  // namespace headroom::ops
