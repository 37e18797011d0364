#include "ops/loss/simple_loss.h"

#include "graph/runtime/context.h"
#include "kernels/loss/simple_loss.h"

namespace headroom::ops {
namespace {

using graph::Axis;
using graph::Context;
using graph::Element;
using graph::Pass;
using graph::Sizes;
using graph::Tensor;

class SimpleLossOp final : public graph::Op {
 public:
  explicit SimpleLossOp(graph::Node& node)
      : options_{node.get<int>("blank"), node.get<double>("predictor_share"),
                 node.get<int>("range")},
        encoder_(node.input("encoder", {.reads = true})),
        predictor_(node.input("predictor", {.reads = true})),
        history_(node.input("history", {.reads = true})),
        cells_(Windows{}.cells(encoder_, predictor_)),
        pruned_cells_(node.use(Windows{.range = options_.range}.cells(encoder_, predictor_))),
        losses_(node.result({.axis = graph::Graph::utterances(), .element = Element::kWide})),
        products_(node.saved({.axis = cells_, .element = Element::kWide})),
        occupancy_(node.saved({cells_, 2, 1, Element::kWide})),
        starts_(node.saved({.axis = encoder_.axis(), .element = Element::kInt32})) {
    node.require(encoder_.width() == predictor_.width(), "the widths do not match");
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass pass) const override {
    take_workspace(memory, sizes, pass);
  }

  void forward(Context& c) const override {
    const Workspace w = take_workspace(c.workspace(), c.sizes(), Pass::kForward);
    const kernels::SimpleLoss loss = exponentiate(c, w);
    for (int i = 0; i < c.sizes().utterances(); ++i) {
      c.multiply({frames_of(c, w.encoder.exponentials, i),
                  steps_of(c, w.predictor.exponentials, i).t(), cells_of(c, loss.products, i)});
    }
    c.run(kernels::SimpleArcs{loss});
    c.device().run(wide(c.type()), kernels::TransducerSweeps{
                                       loss.transducer, c.value(losses_).data, w.beta, loss.cells,
                                       static_cast<int>(c.sizes().longest(predictor_.axis()))});
    c.run(kernels::TransducerOccupancy{loss.transducer, w.beta, loss.cells, loss.occupancy});
    c.run(kernels::ChooseWindows{loss.transducer.cells, c.offsets(pruned_cells_), loss.occupancy,
                                 w.beta, c.value(starts_).data.as<int32_t>()});
  }

  void backward(Context& c) const override {
    const Workspace w = take_workspace(c.workspace(), c.sizes(), Pass::kBackward);
    const kernels::SimpleLoss loss = exponentiate(c, w);
    c.run(kernels::SimpleRatios{loss, w.ratios});
    for (int i = 0; i < c.sizes().utterances(); ++i) {
      const Matrix ratios = cells_of(c, w.ratios, i);
      c.multiply(
          {ratios, steps_of(c, w.predictor.exponentials, i), frames_of(c, w.encoder.sums, i)});
      c.multiply(
          {ratios.t(), frames_of(c, w.encoder.exponentials, i), steps_of(c, w.predictor.sums, i)});
    }
    c.run(kernels::SimpleGradients{loss, w.encoder.sums.data, w.predictor.sums.data,
                                   c.gradient(losses_).data, c.gradient(encoder_).data,
                                   c.gradient(predictor_).data});
  }

 private:
  struct Side {
    Matrix exponentials, summaries, sums;
  };
  struct Workspace {
    Side encoder, predictor;
    Pointer ratios, arcs;
    double *alpha, *beta, *log_likelihoods;
  };

  int tokens() const { return encoder_.width(); }

  Workspace take_workspace(Carver& memory, const Sizes& sizes, Pass pass) const {
    const DType type = wide(sizes.type());
    const bool backward = pass == Pass::kBackward;
    const auto side = [&](const Tensor& logits) {
      const int64_t rows = logits.shape.rows(sizes);
      return Side{memory.take_matrix(rows, tokens(), type), memory.take_matrix(rows, 2, type),
                  memory.take_matrix(backward ? rows : 0, tokens(), type)};
    };
    const auto doubles = [&](int64_t count) {
      return memory.take(count, DType::kF64).as<double>();
    };
    const int64_t cells = sizes.total(cells_);
    if (backward) return {side(encoder_), side(predictor_), memory.take(cells, type)};
    return {side(encoder_),
            side(predictor_),
            {},
            memory.take(cells * kernels::Transducer::kFirstDuration, type),
            doubles(cells),
            doubles(cells),
            doubles(sizes.utterances())};
  }

  kernels::SimpleLoss exponentiate(Context& c, const Workspace& w) const {
    const auto side = [&](const Tensor& logits, const Side& memory) {
      const kernels::SimpleLogits own{c.value(logits).data, memory.exponentials.data,
                                      memory.summaries.data};
      c.run(kernels::Exponentiate{own, c.rows(logits), tokens()});
      return own;
    };
    return {{.cells = {c.ragged(encoder_.axis()), c.ragged(predictor_.axis()), c.offsets(cells_)},
             .history = c.integers(history_),
             .tokens = tokens(),
             .blank = options_.blank,
             .arcs = w.arcs,
             .alpha = w.alpha,
             .log_likelihoods = w.log_likelihoods},
            c.rows(products_),
            side(encoder_, w.encoder),
            side(predictor_, w.predictor),
            options_.predictor_share,
            c.value(products_).data,
            c.value(occupancy_).data};
  }

  // One utterance's part of a matrix.
  static Matrix part(const Context& c, const Matrix& all, Axis axis, int utterance) {
    return all.slice(c.sizes().offsets(axis)[utterance], c.sizes().length(axis, utterance));
  }
  Matrix frames_of(const Context& c, const Matrix& all, int utterance) const {
    return part(c, all, encoder_.axis(), utterance);
  }
  Matrix steps_of(const Context& c, const Matrix& all, int utterance) const {
    return part(c, all, predictor_.axis(), utterance);
  }
  Matrix cells_of(const Context& c, Pointer all, int utterance) const {
    const DType type = wide(c.type());
    return {all.plus(c.sizes().offsets(cells_)[utterance], type), type,
            c.sizes().length(encoder_.axis(), utterance),
            c.sizes().length(predictor_.axis(), utterance)};
  }

  SimpleLossOptions options_;
  Tensor encoder_, predictor_, history_;
  Axis cells_, pruned_cells_;
  Tensor losses_, products_, occupancy_, starts_;
};

}  // namespace

SimpleLoss simple_loss(Tensor encoder, Tensor predictor, Tensor history,
                       const SimpleLossOptions& options) {
  const Tensor losses = encoder.graph->add<SimpleLossOp>(
      "simple transducer loss", {{"encoder", encoder},
                                 {"predictor", predictor},
                                 {"history", history},
                                 {"blank", options.blank},
                                 {"predictor_share", options.predictor_share},
                                 {"range", options.range}});
  return {losses, {encoder.graph->sibling(losses, 3), options.range}};
}

}  // namespace headroom::ops
