#include "ops/loss/consistency_loss.h"

#include "graph/runtime/context.h"
#include "kernels/loss/consistency.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Element;
using graph::Tensor;

class ConsistencyLoss final : public graph::Op {
 public:
  explicit ConsistencyLoss(graph::Node& node)
      : logits_(node.input("logits", {.reads = true, .accumulates = true})),
        losses_(node.result({.axis = graph::Graph::utterances(), .element = Element::kWide})),
        normalizers_(node.saved({.axis = logits_.axis(), .element = Element::kWide})) {
    node.require(node.graph->views() == 2, "it compares two views");
  }

  void measure_workspace(Carver& memory, const graph::Sizes& sizes,
                         graph::Pass pass) const override {
    if (pass == graph::Pass::kForward) take_divergences(memory, sizes);
  }

  void forward(Context& c) const override {
    c.run(kernels::ConsistencyForward{describe(c), take_divergences(c.workspace(), c.sizes()),
                                      c.value(losses_).data});
  }

  void backward(Context& c) const override {
    c.run(kernels::ConsistencyBackward{describe(c), c.gradient(losses_).data,
                                       c.gradient(logits_).data, c.accumulates(logits_)});
  }

 private:
  Pointer take_divergences(Carver& memory, const graph::Sizes& sizes) const {
    return memory.take(sizes.total(logits_.axis()), wide(sizes.type()));
  }

  kernels::Consistency describe(Context& c) const {
    return {c.ragged(logits_.axis()), logits_.width(), c.value(logits_).data,
            c.value(normalizers_).data};
  }

  Tensor logits_, losses_, normalizers_;
};

}  // namespace

Tensor consistency_loss(Tensor logits) {
  return logits.graph->add<ConsistencyLoss>("consistency loss", {{"logits", logits}});
}

}  // namespace headroom::ops
