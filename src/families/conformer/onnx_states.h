#pragma once

#include "interop/onnx/layout.h"

namespace headroom::conformer {

// The states of NeMo's cache-aware encoder.
interop::onnx::StreamStates onnx_states(const interop::SavedModel& model, nn::Chunking chunking,
                                        const std::vector<interop::onnx::Cache>& caches);

}  // namespace headroom::conformer
