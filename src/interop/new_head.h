#pragma once

#include "interop/saved_model.h"

namespace headroom::interop {

// The weights of a pre-trained wav2vec 2.0 model, with the heads of `config` at their initial
// values in place of the contrastive one.
std::unique_ptr<formats::TensorSource> with_new_head(std::unique_ptr<formats::TensorSource> weights,
                                                     const nn::ModelConfig& config, uint64_t seed);

}  // namespace headroom::interop
