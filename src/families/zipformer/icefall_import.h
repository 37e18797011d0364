#pragma once

#include <optional>

#include "formats/torch_file.h"
#include "interop/saved_model.h"
#include "interop/tensor_view.h"

namespace headroom::zipformer {

// Reads a checkpoint of icefall's Zipformer recipe. Gives nothing for a file that is not icefall's.
std::optional<interop::SavedModel> open_icefall(const formats::TorchFile& file,
                                                const fs::path& path,
                                                const nn::ModelConfig& defaults);

// The settings that a checkpoint does not record may lie beside it, in a file of this name, or of
// the checkpoint's own with this for its extension.
inline constexpr const char* kNotesFile = "headroom.yaml";

// The features that icefall's recipes take from Lhotse.
data::FrontEndConfig icefall_front_end(int sample_rate);

// Moves the blank's row in all the tensors that have one for each token.
void move_blank(interop::TensorView& weights, int from, int to);
void reshape_tensor(interop::TensorView& weights, const std::string& name,
                    formats::Dimensions shape);

}  // namespace headroom::zipformer
