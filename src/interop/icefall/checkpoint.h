#pragma once

#include "formats/settings.h"
#include "formats/torch_file.h"

namespace headroom::interop::icefall {

// Whether it is a .pt file of one of icefall's recipes: of an epoch or a step, or an exported one.
bool is_checkpoint(const formats::TorchFile& file);

// A checkpoint from training holds the recipe's options beside the weights, with lists written as
// text. This gives the option `name` as a setting of `key`, which is null if the file lacks it.
Setting option(const formats::TorchFile& file, const fs::path& path, const char* name,
               const char* key);

}  // namespace headroom::interop::icefall
