#pragma once

#include "base/ramp.h"
#include "graph/ir/graph.h"

// Two ops (Yao et al., 2024) that have a parameter that training keeps within limits.
namespace headroom::ops {

using graph::Parameter;
using graph::Tensor;

// On a step with probability `chance`, a group's gradient is negated wherever it would move a value
// further outside the limits.
struct Limits {
  Ramp low, high;
  Ramp chance;
};

// x exp(log_scale) / rms(x - bias), over each row. The limits are on log_scale.
Tensor bias_norm(Tensor x, Parameter bias, Parameter log_scale, const Limits& limits = {});

// before + kept * share * (after - before), with a share for each channel. `kept` is an optional
// mask of width 1.
Tensor bypass(Tensor before, Tensor after, Parameter share, const Limits& limits = {},
              Tensor kept = {});

}  // namespace headroom::ops
