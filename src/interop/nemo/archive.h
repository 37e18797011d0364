#pragma once

#include "formats/torch_file.h"
#include "interop/nemo/encoders.h"
#include "interop/saved_model.h"

// A .nemo file: a tar archive of a config, a state dictionary and the tokenizer's files.
namespace headroom::interop::nemo {

inline constexpr const char* kConfigFile = "model_config.yaml";

// Opens a .nemo file, gzipped or not, or a folder that one was unpacked into. Members are read in
// place, and none is ever extracted under its own name.
SavedModel open_archive(const fs::path& path, const Encoders& encoders);

// A .ckpt file, as NeMo's trainer saves it.
bool is_lightning_checkpoint(const formats::TorchFile& file);
SavedModel open_lightning_checkpoint(const formats::TorchFile& file, const fs::path& path,
                                     const Encoders& encoders);

// `scratch` is a folder with room for the weights.
void write_archive(SavedModel model, const fs::path& path, const fs::path& scratch,
                   const Encoders& encoders);

}  // namespace headroom::interop::nemo
