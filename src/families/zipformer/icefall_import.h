#pragma once

#include <optional>

#include "formats/torch_file.h"
#include "interop/saved_model.h"

namespace headroom::zipformer {

// Reads a checkpoint of icefall's Zipformer recipe. Gives nothing for a file that is not icefall's.
std::optional<interop::SavedModel> open_icefall(const formats::TorchFile& file,
                                                const fs::path& path,
                                                const nn::ModelConfig& defaults);

}  // namespace headroom::zipformer
