#pragma once

#include "interop/saved_model.h"

namespace headroom::wav2vec2 {

// Writes the files that Transformers loads as Wav2Vec2ForCTC, with its processor, or as
// Wav2Vec2ForPreTraining, into an existing folder. An imported vocabulary gets its original ids
// back.
void write_transformers(interop::SavedModel model, const fs::path& folder,
                        const nn::ModelConfig& defaults);

}  // namespace headroom::wav2vec2
