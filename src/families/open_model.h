#pragma once

#include "interop/saved_model.h"

namespace headroom::families {

// Opens a run folder (its newest checkpoint), a checkpoint, a Hugging Face folder, a .nemo file, or
// a checkpoint of Lightning, fairseq or icefall. A model with an hf:// name is downloaded first.
interop::SavedModel open_model(const fs::path& path,
                               checkpoint::Weights weights = checkpoint::Weights::kAverage);

// The same, but any adapters stay apart from the weights, into which open_model merges them.
interop::SavedModel open_unmerged(const fs::path& path, checkpoint::Weights weights);

// All but the weights of a checkpoint that is already open.
interop::SavedModel model_of(const checkpoint::Checkpoint& saved);

}  // namespace headroom::families
