#include "ops/nn/gelu.h"

#include "graph/runtime/context.h"
#include "kernels/nn/gelu.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Tensor;

class Gelu final : public graph::Op {
 public:
  Gelu(graph::Node& node, Tensor x, double dropout)
      : x_(node.input(x, {.reads = true})), y_(node.result(x.shape)), dropout_(dropout) {}

  void forward(Context& c) const override { run(c, {}, c.value(y_).data); }
  void backward(Context& c) const override { run(c, c.gradient(y_).data, c.gradient(x_).data); }

 private:
  void run(Context& c, Pointer dy, Pointer result) const {
    c.run(kernels::Gelu{c.ragged(x_.axis()), x_.flattened().width(), c.dropout(dropout_),
                        c.value(x_).data, dy, result});
  }

  Tensor x_, y_;
  double dropout_;
};

}  // namespace

Tensor gelu(Tensor x, double dropout) { return x.graph->add<Gelu>("GELU", x, dropout); }

}  // namespace headroom::ops
