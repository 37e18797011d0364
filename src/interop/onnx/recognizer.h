#pragma once

#include "interop/onnx/layout.h"

namespace headroom::interop::onnx {

// Writes a model with one head, CTC or a transducer, into an existing folder. A model that streams
// needs `make_states`.
void write_recognizer(const SavedModel& model, const Options& options, MakeStreamStates make_states,
                      const fs::path& folder);

}  // namespace headroom::interop::onnx
