#pragma once

#include "checkpoint/weights.h"
#include "nn/config.h"

namespace headroom::interop {

// Turns the weights of a model of config `before` into those of `after`, which has the same encoder
// and other heads. The tensors of a head that is gone are dropped, and a new head gets its initial
// values.
std::unique_ptr<formats::TensorSource> with_other_heads(
    std::unique_ptr<formats::TensorSource> weights, const nn::ModelConfig& before,
    const nn::ModelConfig& after, int mel_bins, uint64_t seed);

}  // namespace headroom::interop
