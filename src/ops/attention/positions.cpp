#include "ops/attention/positions.h"

#include "kernels/attention/attention.h"
#include "kernels/attention/compact_positions.h"
#include "ops/nn/chance.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Node;
using graph::Tensor;

Tensor add_table(Node& node) {
  const int width = node.get<int>("width");
  node.require(width % 2 == 0, "the width must be even");
  const graph::Axis offsets = node.graph->batch_axis(
      graph::AffineLength{.base = node.get<graph::Axis>("frames"), .scale = 2, .offset = -1});
  return node.result({offsets, width});
}

class RelativePositions final : public graph::Op {
 public:
  explicit RelativePositions(Node& node) : y_(add_table(node)) {}

  void forward(Context& c) const override {
    c.run(kernels::RelativePositions{c.value(y_).data, c.rows(y_), y_.width()});
  }

 private:
  Tensor y_;
};

class CompactPositions final : public graph::Op {
 public:
  explicit CompactPositions(Node& node)
      : y_(add_table(node)), dropout_(node.get<Ramp>("dropout")) {}

  void forward(Context& c) const override {
    c.run(kernels::CompactPositions{c.value(y_).data, c.rows(y_), y_.width(), c.step_key(),
                                    now(c, dropout_)});
  }

 private:
  Tensor y_;
  Ramp dropout_;
};

}  // namespace

Tensor relative_positions(graph::Graph& graph, graph::Axis frames, int width) {
  return graph.add<RelativePositions>("positions", {{"frames", frames}, {"width", width}});
}

Tensor compact_positions(graph::Graph& graph, graph::Axis frames, int width, Ramp dropout) {
  return graph.add<CompactPositions>(
      "compact positions", {{"frames", frames}, {"width", width}, {"dropout", std::move(dropout)}});
}

}  // namespace headroom::ops
