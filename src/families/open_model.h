#pragma once

#include "interop/saved_model.h"

namespace headroom::families {

// Opens a run folder (its newest checkpoint), a checkpoint, a Hugging Face folder, a .nemo file, or
// a checkpoint of Lightning, fairseq or icefall.
interop::SavedModel open_model(const fs::path& path,
                               checkpoint::Weights weights = checkpoint::Weights::kAverage);

}  // namespace headroom::families
