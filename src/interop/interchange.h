#pragma once

#include <optional>

#include "formats/torch_file.h"
#include "interop/nemo/encoders.h"
#include "interop/saved_model.h"

namespace headroom::interop {

// How one family's models are read from other toolkits' files, and written for them. What a family
// lacks is left empty. `defaults` is the config that an imported one is applied to.
struct Interchange {
  // The values of `model_type` in a Hugging Face folder that open_transformers reads.
  std::vector<std::string> transformers_types;
  SavedModel (*open_transformers)(const fs::path& folder,
                                  const nn::ModelConfig& defaults) = nullptr;
  // Writes into an existing folder. The model is never a hybrid.
  void (*write_transformers)(SavedModel model, const fs::path& folder,
                             const nn::ModelConfig& defaults) = nullptr;

  // What Transformers puts before the names of the layers that can have adapters.
  const char* transformers_prefix = "";

  // Gives nothing for a file that is not this family's.
  std::optional<SavedModel> (*open_torch_file)(const formats::TorchFile& file, const fs::path& path,
                                               const nn::ModelConfig& defaults) = nullptr;

  std::optional<nemo::EncoderFormat> nemo_encoder;
};

}  // namespace headroom::interop
