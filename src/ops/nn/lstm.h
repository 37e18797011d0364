#pragma once

#include "graph/ir/graph.h"

namespace headroom::ops {

using graph::Parameter;
using graph::Tensor;

// One layer, in PyTorch's layout, with as many inputs as cells.
struct LstmWeights {
  Parameter input_weight, hidden_weight, input_bias, hidden_bias;
};

// See graph::Arguments::with_fields.
inline constexpr auto kLstmFields = [](LstmWeights& weights, auto visit) {
  visit("input_weight", weights.input_weight);
  visit("hidden_weight", weights.hidden_weight);
  visit("input_bias", weights.input_bias);
  visit("hidden_bias", weights.hidden_bias);
};

// Runs over each utterance's rows, from a zero state.
Tensor lstm(Tensor x, const LstmWeights& weights);

}  // namespace headroom::ops
