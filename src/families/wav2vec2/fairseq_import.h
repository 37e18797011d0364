#pragma once

#include "formats/torch_file.h"
#include "interop/saved_model.h"

namespace headroom::wav2vec2 {

// A wav2vec 2.0 model, pre-trained or fine-tuned with CTC. An option that headroom does not
// implement is refused by name. Gives nothing for a file that is not fairseq's.
std::optional<interop::SavedModel> open_fairseq(const formats::TorchFile& file,
                                                const fs::path& path,
                                                const nn::ModelConfig& defaults);

}  // namespace headroom::wav2vec2
