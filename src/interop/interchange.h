#pragma once

#include <optional>

#include "formats/torch_file.h"
#include "interop/nemo/encoders.h"
#include "interop/onnx/layout.h"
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

  // Writes the file, and those that go with it, which are named after it.
  void (*write_icefall)(SavedModel model, const fs::path& out) = nullptr;

  std::optional<nemo::EncoderFormat> nemo_encoder;

  // For a family that can be causal.
  onnx::MakeStreamStates onnx_states = nullptr;
  // For a family whose model is not an nn::Recognizer. It writes into an existing folder.
  void (*write_onnx)(const SavedModel& model, const onnx::Options& options,
                     const fs::path& folder) = nullptr;
};

}  // namespace headroom::interop
