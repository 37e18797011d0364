#pragma once

#include "graph/runtime/context.h"
#include "kernels/nn/copy.h"

namespace headroom::ops {

// to = from, or to += from, where `from` is cut or padded with zeros to the size of `to`.
inline void copy_matrix(const graph::Context& c, const Matrix& from, const Matrix& to,
                        bool accumulate = false) {
  const auto strided = [](const Matrix& m) {
    return kernels::StridedMatrix{m.data, static_cast<int>(m.rows), static_cast<int>(m.columns),
                                  static_cast<int>(m.stride)};
  };
  c.device().run(to.type, kernels::CopyMatrix{strided(from), strided(to), accumulate});
}

}  // namespace headroom::ops
