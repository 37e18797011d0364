#pragma once

#include "graph/ir/graph.h"
#include "ops/nn/adapter.h"

namespace headroom::ops {

using graph::Parameter;
using graph::Tensor;

// x weight^T + bias. The weight is [outputs, inputs]. The bias and the adapter are optional.
Tensor linear(Tensor x, Parameter weight, Parameter bias = {}, const Adapter& adapter = {});

// Row ids[i] of the table, for each i. Row `frozen` gets no gradient.
Tensor embedding(Tensor ids, Parameter table, int frozen);

}  // namespace headroom::ops
