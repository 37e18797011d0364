#include "ops/conv/chunk_edges.h"

#include "graph/runtime/context.h"
#include "kernels/conv/chunk_edges.h"
#include "kernels/nn/copy.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Parameter;
using graph::Tensor;

class ScaleChunkEdges final : public graph::Op {
 public:
  explicit ScaleChunkEdges(graph::Node& node)
      : x_(node.input("x", {.reads = true})),
        edges_(node.parameter("edges")),
        chunks_(node.get<graph::MaskChoice>("chunks")),
        y_(node.result(x_.shape)) {
    node.require(edges_.rows == 2 && edges_.columns() % x_.width() == 0,
                 "the factors have the wrong shape");
  }

  void measure_workspace(Carver& memory, const graph::Sizes& sizes,
                         graph::Pass /*pass*/) const override {
    memory.take(edges_.size, sizes.type());
  }

  void forward(Context& c) const override { scale(c, c.value(x_), c.value(y_)); }

  void backward(Context& c) const override {
    if (c.gradient(x_).data) scale(c, c.gradient(y_), c.gradient(x_));
    c.run(kernels::ChunkEdgesGradient{shape(c), c.value(x_).data, c.gradient(y_).data,
                                      c.gradient(edges_).data});
  }

 private:
  kernels::ChunkEdges shape(const Context& c) const {
    return {c.ragged(x_.axis()), x_.width(), edges_.columns() / x_.width(),
            c.mask(chunks_).chunk()};
  }

  void scale(Context& c, const Matrix& from, const Matrix& to) const {
    const Pointer by_place = c.workspace().take(edges_.size, c.type());
    c.run(kernels::Transpose{c.value(edges_).data, by_place, 2, x_.width(), shape(c).reach, false});
    c.run(kernels::ScaleChunkEdges{shape(c), by_place, from.data, to.data});
  }

  Tensor x_;
  Parameter edges_;
  graph::MaskChoice chunks_;
  Tensor y_;
};

}  // namespace

Tensor scale_chunk_edges(Tensor x, Parameter edges, const graph::MaskChoice& chunks) {
  return x.graph->add<ScaleChunkEdges>("chunk edges",
                                       {{"x", x}, {"edges", edges}, {"chunks", chunks}});
}

}  // namespace headroom::ops
