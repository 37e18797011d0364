#pragma once

#include "interop/onnx/layout.h"
#include "nn/recognizer.h"

namespace headroom::interop::onnx {

// icefall has the blank first, where headroom has it last. This moves it, along the last axis.
inline Value with_blank_first(const Value& logits) {
  return concat({slice(logits, -1, -1, kEnd), slice(logits, -1, 0, -1)}, -1);
}

// Writes decoder.onnx and joiner.onnx, in icefall's layout for a stateless predictor and otherwise
// in NeMo's.
void write_transducer_parts(const nn::Recognizer& model, const formats::TensorSource& weights,
                            const fs::path& folder);

}  // namespace headroom::interop::onnx
