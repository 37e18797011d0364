#pragma once

#include "interop/onnx/layout.h"

namespace headroom::interop::onnx {

// Adds the states as inputs, and returns the caches in them, each [batch, frames, width].
std::vector<Value> read_caches(Builder& builder, const StreamStates& states,
                               const std::vector<Cache>& caches);

// Adds the states as outputs, with the caches' new values.
void write_caches(Builder& builder, const StreamStates& states, const std::vector<Cache>& caches,
                  const std::vector<Value>& values);

}  // namespace headroom::interop::onnx
