#include "ops/nn/adapter.h"

#include "kernels/nn/pointwise.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Tensor;

constexpr auto kAdapterFields = [](Adapter& adapter, auto visit) {
  visit("adapter_down", adapter.down);
  visit("adapter_up", adapter.up);
  visit("adapter_scale", adapter.scale);
  visit("adapter_dropout", adapter.dropout);
};

Adapter declare_adapter(graph::Node& node) {
  node.parameter("adapter_down");
  node.parameter("adapter_up");
  return node.arguments.read_fields<Adapter>(kAdapterFields);
}

void scale_matrix(const Context& c, const Matrix& from, double factor, const Matrix& to) {
  c.run(kernels::PointwiseForward{.f = {.rows = {.rows = static_cast<int>(to.rows)},
                                        .width = static_cast<int>(to.columns),
                                        .scale = static_cast<float>(factor)},
                                  .x = from.data,
                                  .y = to.data});
}

kernels::Pointwise dropout_of(const Context& c, const Tensor& x, double rate) {
  return {c.ragged(x.axis()), x.flattened().width(), kernels::Activation::kIdentity,
          c.dropout(rate), 1};
}

class WeightCopy final : public graph::Op {
 public:
  explicit WeightCopy(graph::Node& node)
      : weight_(node.parameter("weight")),
        adapter_(declare_adapter(node)),
        y_(node.result({node.graph->batch_axis(graph::AffineLength{.offset = weight_.rows}),
                        weight_.columns()})) {}

  void measure_workspace(Carver& memory, const graph::Sizes& sizes,
                         graph::Pass /*pass*/) const override {
    memory.take(adapter_.down.size, sizes.type());
  }

  void forward(Context& c) const override {
    c.device().copy(c.value(y_).data, c.value(weight_).data, y_.shape.bytes(c.sizes()));
    if (!adapter_) return;
    const Matrix down = c.workspace().take_matrix(adapter_.down.rows, y_.width(), c.type());
    scale_matrix(c, c.value(adapter_.down), adapter_.scale, down);
    c.multiply({c.value(adapter_.up), down, c.value(y_), true});
  }

 private:
  graph::Parameter weight_;
  Adapter adapter_;
  Tensor y_;
};

}  // namespace

graph::Arguments with_adapter(const graph::Arguments& arguments, const Adapter& adapter) {
  return arguments.with_fields(adapter, kAdapterFields);
}

AdapterPasses::AdapterPasses(graph::Node& node) : adapter_(declare_adapter(node)) {}

AdapterPasses::Workspace AdapterPasses::take_workspace(Carver& memory, const graph::Sizes& sizes,
                                                       Tensor x) const {
  const int64_t rows = x.shape.rows(sizes);
  return {memory.take_matrix(adapter_.dropout > 0 ? rows : 0, x.width(), sizes.type()),
          memory.take_matrix(rows, adapter_.down.rows, sizes.type())};
}

void AdapterPasses::measure_workspace(Carver& memory, const graph::Sizes& sizes, Tensor x) const {
  take_workspace(memory, sizes, x);
}

// Fills w.low, and returns the input that it was made from.
Matrix AdapterPasses::project_down(Context& c, const Workspace& w, Tensor x) const {
  Matrix input = c.value(x);
  if (adapter_.dropout > 0) {
    c.run(kernels::PointwiseForward{
        .f = dropout_of(c, x, adapter_.dropout), .x = input.data, .y = w.dropped.data});
    input = w.dropped;
  }
  c.multiply({input, c.value(adapter_.down).t(), w.low});
  scale_matrix(c, w.low, adapter_.scale, w.low);
  return input;
}

void AdapterPasses::forward(Context& c, Tensor x, Tensor y) const {
  const Workspace w = take_workspace(c.workspace(), c.sizes(), x);
  project_down(c, w, x);
  c.multiply({w.low, c.value(adapter_.up).t(), c.value(y), true});
}

void AdapterPasses::backward(Context& c, Tensor x, Tensor y) const {
  const Workspace w = take_workspace(c.workspace(), c.sizes(), x);
  const Matrix input = project_down(c, w, x), dx = c.gradient(x), dy = c.gradient(y);
  if (!adapter_.up.frozen()) c.multiply({dy.t(), w.low, c.gradient(adapter_.up), true});

  const Matrix& dlow = w.low;
  c.multiply({dy, c.value(adapter_.up), dlow});
  scale_matrix(c, dlow, adapter_.scale, dlow);
  if (!adapter_.down.frozen()) c.multiply({dlow.t(), input, c.gradient(adapter_.down), true});
  if (!dx.data) return;
  if (adapter_.dropout == 0) return c.multiply({dlow, c.value(adapter_.down), dx, true});
  c.multiply({dlow, c.value(adapter_.down), w.dropped});
  c.run(kernels::PointwiseForward{dropout_of(c, x, adapter_.dropout), w.dropped.data, dx.data,
                                  dx.data});
}

Tensor copy_of_weight(graph::Graph& graph, graph::Parameter weight, const Adapter& adapter) {
  return graph.add<WeightCopy>("weight copy", with_adapter({{"weight", weight}}, adapter));
}

}  // namespace headroom::ops
