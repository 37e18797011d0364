#include "ops/loss/ctc_loss.h"

#include "graph/runtime/context.h"
#include "kernels/loss/ctc.h"

namespace headroom::ops {
namespace {

using graph::Axis;
using graph::Context;
using graph::Element;
using graph::Graph;
using graph::Sizes;
using graph::Tensor;

template <int64_t (*size)(int frames, int steps)>
Axis lattice_axis(const char* name, const Tensor& logits, const Tensor& history) {
  const auto compute = [](const graph::ComputedLength& self, const Sizes& sizes, int i) {
    return size(static_cast<int>(sizes.length(self.first, i)),
                static_cast<int>(sizes.length(self.second, i)));
  };
  return logits.graph->storage_axis(
      graph::ComputedLength{name, compute, logits.axis(), history.axis()});
}

class CtcLoss final : public graph::Op {
 public:
  explicit CtcLoss(graph::Node& node)
      : logits_(node.input("logits", {.reads = true})),
        history_(node.input("history", {.reads = true})),
        losses_(node.result({.axis = Graph::utterances(), .element = Element::kWide})),
        normalizers_(node.saved({.axis = logits_.axis(), .element = Element::kWide})),
        log_likelihoods_(node.saved({.axis = Graph::utterances(), .element = Element::kDouble})),
        checkpoints_(node.saved({.axis = lattice_axis<kernels::ctc_checkpoint_size>(
                                     "ctc_checkpoints", logits_, history_),
                                 .element = Element::kDouble})),
        workspace_(node.use(
            lattice_axis<kernels::ctc_workspace_size>("ctc_workspace", logits_, history_))),
        blank_(node.get<int>("blank")) {}

  void measure_workspace(Carver& memory, const Sizes& sizes, graph::Pass /*pass*/) const override {
    take_workspace(memory, sizes);
  }

  void forward(Context& c) const override {
    c.run(kernels::CtcForward{describe(c), c.value(losses_).data});
  }

  void backward(Context& c) const override {
    c.run(kernels::CtcBackward{describe(c), c.gradient(losses_).data, c.gradient(logits_).data});
  }

 private:
  double* take_workspace(Carver& memory, const Sizes& sizes) const {
    return memory.take(sizes.total(workspace_), DType::kF64).as<double>();
  }

  kernels::Ctc describe(Context& c) const {
    return {.frames = c.ragged(logits_.axis()),
            .steps = c.ragged(history_.axis()),
            .history = c.integers(history_),
            .outputs = logits_.width(),
            .blank = blank_,
            .logits = c.value(logits_).data,
            .normalizers = c.value(normalizers_).data,
            .log_likelihoods = c.value(log_likelihoods_).data.as<double>(),
            .checkpoints = c.value(checkpoints_).data.as<double>(),
            .checkpoint_offsets = c.offsets(checkpoints_.axis()),
            .workspace = take_workspace(c.workspace(), c.sizes()),
            .workspace_offsets = c.offsets(workspace_)};
  }

  Tensor logits_, history_, losses_, normalizers_, log_likelihoods_, checkpoints_;
  Axis workspace_;
  int blank_;
};

}  // namespace

Tensor ctc_loss(Tensor logits, Tensor history, int blank) {
  return logits.graph->add<CtcLoss>("CTC loss",
                                    {{"logits", logits}, {"history", history}, {"blank", blank}});
}

}  // namespace headroom::ops
