#pragma once

#include "interop/tensor_view.h"

namespace headroom::interop {

// The weights in a folder that Transformers saved: safetensors or else pytorch_model.bin, whole or
// in shards. The names are Transformers', with the attention's projections stacked.
std::unique_ptr<TensorView> open_hugging_face_weights(const fs::path& folder);

}  // namespace headroom::interop
