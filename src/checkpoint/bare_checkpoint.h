#pragma once

#include "data/text/tokenizer.h"
#include "formats/settings.h"
#include "formats/tensor_source.h"

namespace headroom::checkpoint {

// A checkpoint of step 0 with no optimizer state, in a folder that exists. `parameters` is how many
// of the numbers are trained.
void write_bare_checkpoint(const formats::TensorSource& tensors, int64_t parameters,
                           const Settings& config, const data::Tokenizer& tokenizer,
                           const fs::path& folder);

}  // namespace headroom::checkpoint
