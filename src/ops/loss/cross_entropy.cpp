#include "ops/loss/cross_entropy.h"

#include <algorithm>

#include "graph/runtime/context.h"
#include "kernels/loss/cross_entropy.h"
#include "kernels/nn/copy.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Element;
using graph::Pass;
using graph::Sizes;
using graph::Tensor;

class NextTokenLoss final : public graph::Op {
 public:
  explicit NextTokenLoss(graph::Node& node)
      : x_(node.input("x", {.reads = true})),
        ids_(node.input("ids", {.reads = true})),
        weight_(node.parameter("weight")),
        losses_(node.result({.axis = graph::Graph::utterances(), .element = Element::kWide})),
        sums_(node.saved({x_.axis(), kernels::LogitSums::kCount, 1, Element::kWide})),
        end_(node.get<int>("end")),
        smoothing_(node.get<double>("smoothing")) {
    node.require(weight_.columns() == x_.width() && ids_.axis() == x_.axis(),
                 "the shapes do not match");
    node.skips_frozen_gradients = true;
  }

  void measure_workspace(Carver& memory, const Sizes& sizes, Pass pass) const override {
    take_workspace(memory, sizes, pass);
  }

  void forward(Context& c) const override {
    const Workspace w = take_workspace(c.workspace(), c.sizes(), Pass::kForward);
    const DType sums = wide(c.type());
    for_each_slab(c, w, [&](const kernels::LogitSlab& slab) {
      c.device().run(sums, kernels::AddLogitSlab{tokens(c), slab, c.value(sums_).data});
    });
    c.device().run(sums,
                   kernels::SumCrossEntropy{tokens(c), c.value(sums_).data, c.value(losses_).data});
  }

  void backward(Context& c) const override {
    const Workspace w = take_workspace(c.workspace(), c.sizes(), Pass::kBackward);
    for_each_slab(c, w, [&](const kernels::LogitSlab& slab) {
      c.run(kernels::CrossEntropyGradient{tokens(c), slab, c.value(sums_).data,
                                          c.gradient(losses_).data, w.dlogits.data});
      const Matrix dlogits = first_columns(w.dlogits, slab.count);
      c.multiply({dlogits, c.value(weight_).slice(slab.first, slab.count), w.dx, slab.first > 0});
      if (weight_.frozen()) return;
      c.multiply(
          {dlogits.t(), c.value(x_), c.gradient(weight_).slice(slab.first, slab.count), true});
    });
    c.run(kernels::Narrow{w.dx.data, c.gradient(x_).data, x_.shape.elements(c.sizes())});
  }

 private:
  // Tensor cores are fastest on multiples of this.
  static constexpr int kGrain = 8;

  struct Workspace {
    Matrix logits, dlogits, dx;
  };

  static Matrix first_columns(const Matrix& m, int count) {
    return {m.data, m.type, m.rows, count, m.stride};
  }

  Workspace take_workspace(Carver& memory, const Sizes& sizes, Pass pass) const {
    const DType type = sizes.type();
    const int64_t rows = x_.shape.rows(sizes);
    const int64_t column_bytes =
        rows * (size_of(wide(type)) + (is_narrow(type) ? size_of(type) : 0));
    const int64_t columns =
        kGrain * std::clamp<int64_t>(sizes.platform().tile_bytes / column_bytes / kGrain, 1,
                                     ceil_div(weight_.rows, kGrain));
    Workspace w{memory.take_matrix(rows, columns, wide(type))};
    if (pass == Pass::kForward) return w;
    w.dlogits = is_narrow(type) ? memory.take_matrix(rows, columns, type) : w.logits;
    w.dx = memory.take_matrix(rows, x_.width(), wide(type));
    return w;
  }

  // The tokens beyond the last multiple of kGrain get a slab of their own, so that they slow down
  // no large product.
  template <class Use>
  void for_each_slab(Context& c, const Workspace& w, const Use& use) const {
    const auto most = static_cast<int>(w.logits.columns);
    for (int first = 0; first < weight_.rows;) {
      int count = std::min(most, weight_.rows - first);
      if (count > kGrain) count -= count % kGrain;
      c.multiply(
          {c.value(x_), c.value(weight_).slice(first, count).t(), first_columns(w.logits, count)});
      use(kernels::LogitSlab{w.logits.data, first, count, most});
      first += count;
    }
  }

  kernels::NextTokens tokens(Context& c) const {
    return {c.ragged(x_.axis()), c.integers(ids_), end_, weight_.rows, smoothing_};
  }

  Tensor x_, ids_;
  graph::Parameter weight_;
  Tensor losses_, sums_;
  int end_;
  double smoothing_;
};

}  // namespace

Tensor next_token_loss(Tensor x, graph::Parameter weight, Tensor ids, int end, double smoothing) {
  return x.graph->add<NextTokenLoss>(
      "cross-entropy",
      {{"x", x}, {"ids", ids}, {"weight", weight}, {"end", end}, {"smoothing", smoothing}});
}

}  // namespace headroom::ops
