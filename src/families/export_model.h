#pragma once

#include "checkpoint/checkpoint.h"
#include "formats/onnx_file.h"
#include "nn/streaming.h"

namespace headroom::families {

enum class Toolkit { kHuggingFace, kNemo, kPeft, kIcefall, kOnnx };
enum class KeptHead { kAll, kTransducer, kCtc };

// What only an export to ONNX can be told.
struct OnnxRequest {
  nn::ChunkRequest chunks{.chunk_name = "--chunk-ms", .left_name = "--left-context-ms"};
  bool offline = false;  // A causal model takes whole utterances.
  int max_symbols = 0;   // Replaces a stateless transducer's own.
  int64_t most_bytes = formats::kMostOnnxBytes;
};

// Atomically writes a model in another toolkit's format. Refuses a model that the toolkit would
// compute differently, and an `out` that exists.
void export_model(const fs::path& path, Toolkit toolkit, KeptHead head, const fs::path& out,
                  checkpoint::Weights weights = checkpoint::Weights::kAverage,
                  const OnnxRequest& onnx = {});

}  // namespace headroom::families
