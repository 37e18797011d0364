#pragma once

#include "base/random.h"
#include "ops/op_case.h"

namespace headroom::graph {

// Blocks of ops that take any earlier tensor, so that gradients fan in and lifetimes cross. It has
// the patterns that the passes fuse, both where that is safe and where it is not.
Tensor random_network(ops::Stage& stage, RandomKey key);

}  // namespace headroom::graph
