#pragma once

#include "graph/runtime/context.h"
#include "kernels/nn/copy.h"

namespace headroom::ops {

// Accumulates the gradient of a bias that was added to each row of `y`. The bias may be absent.
inline void add_bias_gradient(graph::Context& c, const graph::Tensor& y,
                              const graph::Parameter& bias) {
  if (!bias || bias.frozen()) return;
  c.run(kernels::AddColumnSums{c.gradient(y).data, c.gradient(bias).data, c.rows(y), y.width(),
                               y.width()});
}

}  // namespace headroom::ops
