#pragma once

#include "interop/saved_model.h"
#include "interop/tensor_view.h"

// A folder that Transformers saved for Wav2Vec2ForCTC or Wav2Vec2ForPreTraining.
namespace headroom::wav2vec2 {

inline constexpr const char* kMaskVector = "wav2vec2.masked_spec_embed";

// An option that headroom does not implement is refused by name.
interop::SavedModel open_transformers(const fs::path& folder, const nn::ModelConfig& defaults);

// headroom names the positional convolution's weights as older versions of Transformers did. These
// aliases map the newer names to them.
interop::Aliases weight_norm_aliases();

// Moves one of the CTC head's outputs to another place. headroom has the blank last, and other
// toolkits have it where the tokenizer's data::Letters say.
void move_output(interop::TensorView& weights, int from, int to);

}  // namespace headroom::wav2vec2
