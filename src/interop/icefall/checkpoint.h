#pragma once

#include "formats/torch_file.h"
#include "interop/saved_model.h"

// The .pt files of icefall's Zipformer recipe: those of an epoch or a step, and exported ones.
namespace headroom::interop::icefall {

bool is_checkpoint(const formats::TorchFile& file);

SavedModel open_checkpoint(const formats::TorchFile& file, const fs::path& path);

}  // namespace headroom::interop::icefall
