#pragma once

#include "interop/saved_model.h"

namespace headroom::zipformer {

// Writes NAME.pt for icefall's `zipformer` recipe. Beside it go NAME.tokens.txt, NAME.bpe.model
// unless the tokens are characters, and NAME.headroom.yaml, with which headroom reads it back.
void write_icefall(interop::SavedModel model, const fs::path& out);

}  // namespace headroom::zipformer
