#pragma once

#include "interop/saved_model.h"

namespace headroom::conformer {

// Writes the files that Transformers' AutoModel and AutoProcessor load into an existing folder. The
// model must not be a hybrid.
void write_transformers(interop::SavedModel model, const fs::path& folder,
                        const nn::ModelConfig& defaults);

}  // namespace headroom::conformer
