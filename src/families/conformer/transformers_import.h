#pragma once

#include "interop/saved_model.h"

namespace headroom::conformer {

// A folder that Transformers saved for ParakeetForCTC, ParakeetForRNNT or ParakeetForTDT. An option
// that headroom does not implement is refused by name.
interop::SavedModel open_transformers(const fs::path& folder, const nn::ModelConfig& defaults);
// The same without the tokenizer and the weights.
interop::SavedModel read_transformers_config(const fs::path& folder,
                                             const nn::ModelConfig& defaults);

}  // namespace headroom::conformer
