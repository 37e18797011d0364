#pragma once

#include "interop/onnx/layout.h"

namespace headroom::whisper {

// Writes encoder.onnx, decoder.onnx and tokens.txt, as sherpa-onnx reads them.
void write_onnx(const interop::SavedModel& saved, const interop::onnx::Options& options,
                const fs::path& folder);

}  // namespace headroom::whisper
