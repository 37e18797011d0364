#pragma once

#include "interop/saved_model.h"

namespace headroom::interop {

// The weights of a model of this `config`, refitted to another tokenizer. The blank, the durations
// and every piece that both have keep their rows. A new piece's output starts as the mean of the
// old ones, so it never beats them all, and its embedding starts at random.
std::unique_ptr<formats::TensorSource> with_vocabulary(
    std::unique_ptr<formats::TensorSource> weights, const nn::ModelConfig& config, int mel_bins,
    const data::Tokenizer& before, const data::Tokenizer& after, uint64_t seed);

}  // namespace headroom::interop
