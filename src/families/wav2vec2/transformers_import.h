#pragma once

#include "interop/saved_model.h"
#include "interop/tensor_view.h"

// A folder that Transformers saved for Wav2Vec2ForCTC or Wav2Vec2ForPreTraining.
namespace headroom::wav2vec2 {

inline constexpr const char* kMaskVector = "wav2vec2.masked_spec_embed";

// An option that headroom does not implement is refused by name.
interop::SavedModel open_transformers(const fs::path& folder, const nn::ModelConfig& defaults);

// headroom has the names that older versions of Transformers gave the positional convolution.
interop::Aliases weight_norm_aliases();

// Moves one of the CTC head's outputs to another place. headroom has the blank last, and other
// toolkits have it where the tokenizer's data::Letters say.
void move_output(interop::TensorView& weights, int from, int to);

}  // namespace headroom::wav2vec2
