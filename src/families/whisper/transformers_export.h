#pragma once

#include "interop/saved_model.h"

namespace headroom::whisper {

// Writes the files that Transformers loads as WhisperForConditionalGeneration, with its processor,
// into an existing folder.
void write_transformers(interop::SavedModel model, const fs::path& folder,
                        const nn::ModelConfig& defaults);

}  // namespace headroom::whisper
