#pragma once

#include "interop/saved_model.h"

namespace headroom::whisper {

// Transformers' names are headroom's, after this.
inline constexpr const char* kTransformersPrefix = "model.";

// Reads a folder that Transformers saved for WhisperForConditionalGeneration. An option that
// headroom does not implement is refused by name.
interop::SavedModel open_transformers(const fs::path& folder, const nn::ModelConfig& defaults);

// The same without the weights.
interop::SavedModel read_transformers_config(const fs::path& folder,
                                             const nn::ModelConfig& defaults);

}  // namespace headroom::whisper
