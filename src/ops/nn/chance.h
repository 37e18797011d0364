#pragma once

#include "base/ramp.h"
#include "graph/runtime/context.h"

namespace headroom::ops {

inline float now(const graph::Context& c, const Ramp& ramp) {
  return static_cast<float>(ramp.at(static_cast<double>(c.step().number)));
}

// A random decision that holds for the whole step, and is the same on every rank. An op that makes
// several gives each its own `draw` number.
inline bool happens(const graph::Context& c, const Ramp& chance, int draw = 0) {
  return c.step_key().uniform(draw) < now(c, chance);
}

}  // namespace headroom::ops
