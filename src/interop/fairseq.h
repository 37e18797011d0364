#pragma once

#include "formats/torch_file.h"
#include "interop/saved_model.h"

namespace headroom::interop {

// Whether it has weights, and a config in fairseq's way.
bool is_fairseq(const formats::TorchFile& file);

// A wav2vec 2.0 model, pre-trained or fine-tuned with CTC. An option that headroom does not
// implement is refused by name.
SavedModel open_fairseq(const formats::TorchFile& file, const fs::path& path);

}  // namespace headroom::interop
