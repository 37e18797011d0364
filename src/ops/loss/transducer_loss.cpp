#include "ops/loss/transducer_loss.h"

#include <algorithm>

#include "graph/runtime/context.h"
#include "kernels/loss/fused_joint.h"
#include "kernels/loss/joint.h"
#include "kernels/loss/transducer.h"
#include "kernels/nn/copy.h"
#include "ops/nn/copy_matrix.h"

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
        beta_(node.saved(alpha_.shape)),
        log_likelihoods_(node.saved({.axis = Graph::utterances(), .element = Element::kDouble})) {
    node.require(encoder_.width() == weight_.columns() && predictor_.width() == weight_.columns(),
                 "the widths do not match");
    node.require(durations() <= kernels::kMaxDurations, "there are too many durations");
    if (kernels::suits_fused_joint(weight_.columns())) node.override_case = kFusedJointCase;
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass pass) const override {
    Carver plain, fused;
    take_workspace(plain, sizes, pass, false);
    if (pass == Pass::kBackward && may_fuse(sizes)) take_workspace(fused, sizes, pass, true);
    memory.take_bytes(std::max(plain.used(), fused.used()));
  }

  void forward(Context& c) const override {
    const kernels::Transducer transducer = describe(c);
    const int cells = c.rows(alpha_);
    const TransducerTile whole{0, c.rows(encoder_), 0, cells, 0, c.rows(predictor_)};
    if (!c.run_override(kernels::FusedJointForward{fused_joint(c, whole)})) {
      const Workspace w = prepare(c, Pass::kForward, false);
      for (const TransducerTile& tile : tiles(c, w))
        c.run(kernels::TransducerArcs{transducer, compute_logits(c, w, tile)});
    }
    c.device().run(wide(c.type()),
                   kernels::TransducerSweeps{
                       transducer, c.value(losses_).data,
                       c.has_backward_pass() ? c.value(beta_).data.as<double>() : nullptr, cells,
                       static_cast<int>(c.sizes().longest(predictor_.axis()))});
  }

  void backward(Context& c) const override {
    const bool is_fused =
        c.device().has_override(c.type(), kernels::FusedJointBackward{fused_joint(c, {})});
    const Workspace w = prepare(c, Pass::kBackward, is_fused);
    const int64_t predictor_count = predictor_.shape.elements(c.sizes());
    const int width = weight_.columns();
    c.device().zero(w.dpredictor, predictor_count * size_of(wide(c.type())));
    for (const TransducerTile& tile : tiles(c, w)) {
      is_fused ? differentiate_logits_fused(c, w, tile) : differentiate_logits(c, w, tile);
      const Matrix hidden = w.hidden.slice(0, tile.cells), dlogits = w.dlogits.slice(0, tile.cells);
      c.multiply({dlogits.t(), hidden, w.dweight, !w.has_copies || tile.first_cell > 0});
      // The hidden layer is no longer needed, so its gradient takes its memory.
      const Matrix dhidden{hidden.data, hidden.type, hidden.rows, width};
      c.multiply({dlogits, w.weight, dhidden});
      c.run(kernels::JointHiddenBackward{joint(c, tile), dhidden.data, c.gradient(encoder_).data,
                                         w.dpredictor});
    }
    c.run(kernels::Narrow{w.dpredictor, c.gradient(predictor_).data, predictor_count});
    if (w.has_copies) copy_matrix(c, w.dweight, c.gradient(weight_), true);
    if (!is_fused) return;
    const Matrix dbias{w.dweight.data.plus(width, w.dweight.type), w.dweight.type, w.dweight.rows,
                       1, w.dweight.stride};
    copy_matrix(c, dbias, c.gradient(bias_), true);
  }

 private:
  struct Workspace {
    Matrix hidden, products, dlogits;  // A row for each cell of the largest tile.
    Matrix weight, dweight;
    bool has_copies;  // Those two are padded copies.
    Pointer dpredictor;
  };

  int durations() const { return static_cast<int>(options_.durations.size()); }
  int stride() const { return round_up(weight_.rows, 8); }
  // Tensor cores are fastest if every size is a multiple of 8, so the weight is padded with zero
  // rows.
  bool pads(DType type) const { return is_narrow(type) && stride() != weight_.rows; }

  bool may_fuse(const Sizes& sizes) const {
    return sizes.platform().device == DeviceKind::kCuda && is_narrow(sizes.type()) &&
           kernels::suits_fused_joint(weight_.columns());
  }

  Workspace prepare(Context& c, Pass pass, bool is_fused) const {
    Workspace w = take_workspace(c.workspace(), c.sizes(), pass, is_fused);
    if (w.has_copies) {
      copy_matrix(c, c.value(weight_), w.weight);
    } else {
      w.weight = c.value(weight_);
      if (pass == Pass::kBackward) w.dweight = c.gradient(weight_);
    }
    return w;
  }

  Workspace take_workspace(Carver& memory, const Sizes& sizes, Pass pass, bool is_fused) const {
    const DType type = sizes.type();
    const int hidden =
        weight_.columns() + (is_fused ? kernels::FusedJointBackward::kExtraColumns : 0);
    const int64_t cell_bytes = (hidden + (is_narrow(type) ? stride() : 0)) * size_of(type) +
                               (is_fused ? 0 : stride() * size_of(wide(type)));
    const int64_t cells = std::min(
        std::max(sizes.platform().tile_bytes / cell_bytes, sizes.longest(predictor_.axis())),
        sizes.total(cells_));
    Workspace w{.hidden = memory.take_matrix(cells, hidden, type),
                .has_copies = is_fused || pads(type)};
    const int logits = w.has_copies ? stride() : weight_.rows;
    const auto per_logit = [&](DType element) {
      return Matrix{memory.take(cells * stride(), element), element, cells, logits, stride()};
    };
    if (!is_fused) w.products = per_logit(wide(type));
    if (w.has_copies) w.weight = memory.take_matrix(logits, weight_.columns(), type);
    if (pass == Pass::kForward) return w;
    if (w.has_copies) w.dweight = memory.take_matrix(logits, hidden, wide(type));
    w.dlogits = is_narrow(type) ? per_logit(type) : w.products;
    w.dpredictor = memory.take(predictor_.shape.elements(sizes), wide(type));
    return w;
  }

  // Each of these two fills a tile's `hidden` and `dlogits`.
  void differentiate_logits(Context& c, const Workspace& w, const TransducerTile& tile) const {
    c.run(kernels::TransducerLogitGradient{describe(c), compute_logits(c, w, tile),
                                           gradient_rule(c), w.dlogits.data});
    c.run(kernels::AddColumnSums{w.dlogits.data, c.gradient(bias_).data, tile.cells, weight_.rows,
                                 stride()});
  }
  void differentiate_logits_fused(Context& c, const Workspace& w,
                                  const TransducerTile& tile) const {
    c.run_override(kernels::FusedJointBackward{fused_joint(c, tile), gradient_rule(c),
                                               w.hidden.data, w.dlogits.data, stride()});
  }

  kernels::TransducerGradient gradient_rule(Context& c) const {
    return {c.value(beta_).data.as<double>(), c.gradient(losses_).data,
            static_cast<float>(options_.fastemit), static_cast<float>(options_.clamp)};
  }

  kernels::FusedJoint fused_joint(Context& c, const TransducerTile& tile) const {
    return {joint(c, tile), describe(c), c.value(weight_).data, c.value(bias_).data};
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
  Tensor losses_, arcs_, alpha_, beta_, log_likelihoods_;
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
