#pragma once

#include "graph/runtime/context.h"
#include "kernels/nn/copy.h"

namespace headroom::ops {

// Transposes a weight to have the taps outermost, because the kernels' inner loops run over
// channels.
inline Pointer taps_first(graph::Context& c, const graph::Parameter& weight, int taps) {
  const Pointer transposed = c.workspace().take(weight.size, c.type());
  c.run(kernels::Transpose{c.value(weight).data, transposed, 1,
                           static_cast<int>(weight.size / taps), taps, false});
  return transposed;
}

}  // namespace headroom::ops
