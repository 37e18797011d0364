#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

using graph::Parameter;
using graph::Tensor;

// x weight^T + bias. The weight is [outputs, inputs], and the bias is optional.
Tensor linear(Tensor x, Parameter weight, Parameter bias = {});

// Row ids[i] of the table, for each i. Row `frozen` gets no gradient.
Tensor embedding(Tensor ids, Parameter table, int frozen);

}  // namespace headroom::ops
