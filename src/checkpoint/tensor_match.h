#pragma once

#include "checkpoint/weights.h"

namespace headroom::checkpoint {

// Refuses a source whose tensors do not match the model's. The message names tensors that are
// missing, left over or of another shape.
void require_same_tensors(const formats::TensorSource& source,
                          const graph::ParameterSet& parameters, bool lacks_base = false);

}  // namespace headroom::checkpoint
