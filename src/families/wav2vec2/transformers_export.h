#pragma once

#include "interop/saved_model.h"

namespace headroom::wav2vec2 {

// Fills a folder that exists with what Transformers loads as Wav2Vec2ForCTC, with its processor, or
// as Wav2Vec2ForPreTraining. An imported vocabulary gets its own ids back.
void write_transformers(interop::SavedModel model, const fs::path& folder,
                        const nn::ModelConfig& defaults);

}  // namespace headroom::wav2vec2
