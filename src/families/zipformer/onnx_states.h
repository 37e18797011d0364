#pragma once

#include "interop/onnx/layout.h"

namespace headroom::zipformer {

// The states of icefall's streaming Zipformer.
interop::onnx::StreamStates onnx_states(const interop::SavedModel& model, nn::Chunking chunking,
                                        const std::vector<interop::onnx::Cache>& caches);

}  // namespace headroom::zipformer
