#include "ops/loss/transducer_loss.h"

#include <algorithm>

#include "graph/runtime/context.h"
#include "kernels/loss/joint.h"
#include "kernels/loss/transducer.h"
#include "kernels/nn/copy.h"

namespace headroom::ops {
namespace {

using graph::Axis;
using graph::Context;
using graph::Element;
using graph::Graph;
using graph::Parameter;
using graph::Pass;
using graph::Sizes;
using graph::Tensor;
using kernels::TransducerTile;

// Splits the lattices into tiles of whole frames, with at most `capacity` cells in each.
std::vector<TransducerTile> tiles_of(const Sizes& sizes, Axis frames, Axis steps, Axis cells,
                                     int capacity) {
  std::vector<TransducerTile> tiles(1);
  for (int utterance = 0; utterance < sizes.utterances(); ++utterance) {
    const int first_step = static_cast<int>(sizes.offsets(steps)[utterance]);
    const int step_count = static_cast<int>(sizes.length(steps, utterance));
    const int window =
        static_cast<int>(sizes.length(cells, utterance) / sizes.length(frames, utterance));
    for (int left = static_cast<int>(sizes.length(frames, utterance)); left > 0;) {
      if (const TransducerTile last = tiles.back(); last.cells + window > capacity) {
        tiles.push_back({.first_frame = last.first_frame + last.frames,
                         .first_cell = last.first_cell + last.cells,
                         .first_step = first_step});
      }
      TransducerTile& tile = tiles.back();
      const int taken = std::min(left, (capacity - tile.cells) / window);
      tile.frames += taken;
      tile.cells += taken * window;
      tile.steps = first_step + step_count - tile.first_step;
      left -= taken;
    }
  }
  return tiles;
}

constexpr auto kTransducerFields = [](TransducerOptions& options, auto visit) {
  visit("blank", options.blank);
  visit("durations", options.durations);
  visit("activation", options.activation);
  visit("dropout", options.dropout);
  visit("sigma", options.sigma);
  visit("omega", options.omega);
  visit("fastemit", options.fastemit);
  visit("clamp", options.clamp);
  visit("window_starts", options.windows.starts);
  visit("window_range", options.windows.range);
};

class TransducerLoss final : public graph::Op {
 public:
  explicit TransducerLoss(graph::Node& node)
      : options_(node.arguments.read_fields<TransducerOptions>(kTransducerFields)),
        encoder_(node.input("encoder", {.reads = true})),
        predictor_(node.input("predictor", {.reads = true})),
        history_(node.input("history", {.reads = true})),
        starts_(node.input("window_starts", {.reads = true})),
        weight_(node.parameter("weight")),
        bias_(node.parameter("bias")),
        cells_(options_.windows.cells(encoder_, predictor_)),
        losses_(node.result({.axis = Graph::utterances(), .element = Element::kWide})),
        arcs_(node.saved(
            {cells_, kernels::Transducer::kFirstDuration + durations(), 1, Element::kWide})),
        alpha_(node.saved({.axis = cells_, .element = Element::kDouble})),
        log_likelihoods_(node.saved({.axis = Graph::utterances(), .element = Element::kDouble})) {
    node.require(encoder_.width() == weight_.columns() && predictor_.width() == weight_.columns(),
                 "the widths do not match");
    node.require(durations() <= kernels::kMaxDurations, "there are too many durations");
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass pass) const override {
    take_workspace(memory, sizes, pass);
  }

  void forward(Context& c) const override {
    const Workspace w = prepare(c, Pass::kForward);
    const kernels::Transducer transducer = describe(c);
    for (const TransducerTile& tile : tiles(c, w)) {
      c.run(kernels::TransducerArcs{transducer, compute_logits(c, w, tile)});
    }
    c.run(kernels::TransducerAlpha{transducer, c.value(losses_).data});
  }

  void backward(Context& c) const override {
    const Workspace w = prepare(c, Pass::kBackward);
    const kernels::Transducer transducer = describe(c);
    const int64_t predictor_count = predictor_.shape.elements(c.sizes());
    c.device().zero(w.dpredictor, predictor_count * size_of(wide(c.type())));
    c.run(kernels::TransducerBeta{transducer, w.beta});
    for (const TransducerTile& tile : tiles(c, w)) {
      const Matrix hidden = w.hidden.slice(0, tile.cells);
      const Matrix dlogits = w.dlogits.slice(0, tile.cells);
      c.run(kernels::TransducerLogitGradient{
          transducer, compute_logits(c, w, tile), w.beta, c.gradient(losses_).data,
          static_cast<float>(options_.fastemit), static_cast<float>(options_.clamp), dlogits.data});
      c.run(kernels::AddColumnSums{dlogits.data, c.gradient(bias_).data, 1, tile.cells,
                                   weight_.rows, stride()});
      c.multiply({dlogits.t(), hidden, w.dweight, true});
      c.multiply({dlogits, w.weight, hidden});  // `hidden` now holds its own gradient.
      c.run(kernels::JointHiddenBackward{joint(c, tile), hidden.data, c.gradient(encoder_).data,
                                         w.dpredictor});
    }
    c.run(kernels::Narrow{w.dpredictor, c.gradient(predictor_).data, predictor_count});
    if (!pads(c.type())) return;
    c.device().run(w.dweight.type,
                   kernels::Copy{w.dweight.data, c.gradient(weight_).data, weight_.size, true});
  }

 private:
  struct Workspace {
    Matrix hidden, products, dlogits;  // A row for each cell of the largest tile.
    Matrix weight, dweight;
    double* beta;
    Pointer dpredictor;
  };

  int durations() const { return static_cast<int>(options_.durations.size()); }
  int stride() const { return round_up(weight_.rows, 8); }
  // Tensor cores are fastest if every size is a multiple of 8, so the weight is padded with zero
  // rows.
  bool pads(DType type) const { return is_narrow(type) && stride() != weight_.rows; }

  Workspace prepare(Context& c, Pass pass) const {
    Workspace w = take_workspace(c.workspace(), c.sizes(), pass);
    if (!pads(c.type())) {
      w.weight = c.value(weight_);
      if (pass == Pass::kBackward) w.dweight = c.gradient(weight_);
      return w;
    }
    for (const Matrix& padded : {w.weight, w.dweight})
      c.device().zero(padded.data, padded.rows * padded.columns * size_of(padded.type));
    c.device().copy(w.weight.data, c.value(weight_).data, weight_.size * size_of(c.type()));
    return w;
  }

  Workspace take_workspace(Carver& memory, const Sizes& sizes, Pass pass) const {
    const DType type = sizes.type();
    const bool narrow = type != wide(type);
    const int64_t cell_bytes = (weight_.columns() + (narrow ? stride() : 0)) * size_of(type) +
                               stride() * size_of(wide(type));
    const int64_t cells = std::min(
        std::max(sizes.platform().tile_bytes / cell_bytes, sizes.longest(predictor_.axis())),
        sizes.total(cells_));
    const int logits = pads(type) ? stride() : weight_.rows;
    const auto per_logit = [&](DType element) {
      return Matrix{memory.take(cells * stride(), element), element, cells, logits, stride()};
    };
    Workspace w{memory.take_matrix(cells, weight_.columns(), type), per_logit(wide(type))};
    if (pads(type)) w.weight = memory.take_matrix(logits, weight_.columns(), type);
    if (pass == Pass::kForward) return w;
    if (pads(type)) w.dweight = memory.take_matrix(logits, weight_.columns(), wide(type));
    w.dlogits = narrow ? per_logit(type) : w.products;
    w.beta = memory.take(sizes.total(cells_), DType::kF64).as<double>();
    w.dpredictor = memory.take(predictor_.shape.elements(sizes), wide(type));
    return w;
  }

  std::vector<TransducerTile> tiles(const Context& c, const Workspace& w) const {
    return tiles_of(c.sizes(), encoder_.axis(), predictor_.axis(), cells_,
                    static_cast<int>(w.hidden.rows));
  }

  kernels::TransducerCells cells(Context& c) const {
    return {c.ragged(encoder_.axis()), c.ragged(predictor_.axis()), c.offsets(cells_),
            c.integers(starts_)};
  }

  kernels::JointHidden joint(Context& c, const TransducerTile& tile) const {
    return {cells(c),
            tile,
            c.value(encoder_).data,
            c.value(predictor_).data,
            encoder_.width(),
            options_.activation,
            c.dropout(options_.dropout)};
  }

  kernels::TileLogits compute_logits(Context& c, const Workspace& w,
                                     const TransducerTile& tile) const {
    c.run(kernels::JointHiddenForward{joint(c, tile), w.hidden.data});
    c.multiply({w.hidden.slice(0, tile.cells), w.weight.t(), w.products.slice(0, tile.cells)});
    return {tile, w.products.data, c.value(bias_).data, stride()};
  }

  kernels::Transducer describe(Context& c) const {
    kernels::Transducer transducer{.cells = cells(c),
                                   .history = c.integers(history_),
                                   .tokens = weight_.rows - durations(),
                                   .blank = options_.blank,
                                   .duration_count = durations(),
                                   .sigma = static_cast<float>(options_.sigma),
                                   .omega = c.dropout(options_.omega),
                                   .arcs = c.value(arcs_).data,
                                   .alpha = c.value(alpha_).data.as<double>(),
                                   .log_likelihoods = c.value(log_likelihoods_).data.as<double>()};
    std::copy(options_.durations.begin(), options_.durations.end(), transducer.durations);
    return transducer;
  }

  TransducerOptions options_;
  Tensor encoder_, predictor_, history_, starts_;
  Parameter weight_, bias_;
  Axis cells_;
  Tensor losses_, arcs_, alpha_, log_likelihoods_;
};

}  // namespace

Axis Windows::cells(const Tensor& encoder, const Tensor& predictor) const {
  const auto compute = [](const graph::ComputedLength& self, const Sizes& sizes, int i) {
    const int64_t frames = sizes.length(self.first, i);
    return frames * Windows{.range = self.number}.steps(frames, sizes.length(self.second, i));
  };
  return encoder.graph->storage_axis(
      graph::ComputedLength{"lattice_cells", compute, encoder.axis(), predictor.axis(), range});
}

Tensor transducer_loss(Tensor encoder, Tensor predictor, Tensor history, Parameter weight,
                       Parameter bias, const TransducerOptions& options) {
  const graph::Arguments arguments = {{"encoder", encoder},
                                      {"predictor", predictor},
                                      {"history", history},
                                      {"weight", weight},
                                      {"bias", bias}};
  return encoder.graph->add<TransducerLoss>("transducer loss",
                                            arguments.with_fields(options, kTransducerFields));
}

}  // namespace headroom::ops
