#pragma once

#include "interop/saved_model.h"

namespace headroom::conformer {

// Fills a folder that exists with what Transformers' AutoModel and AutoProcessor load. The model is
// no hybrid.
void write_transformers(interop::SavedModel model, const fs::path& folder,
                        const nn::ModelConfig& defaults);

}  // namespace headroom::conformer
