#pragma once

#include "data/text/tokenizer.h"
#include "formats/settings.h"
#include "formats/tensor_source.h"

namespace headroom::checkpoint {

// Writes a checkpoint of step 0, with no optimizer state, into an existing folder. `parameters` is
// the number of trainable elements among the tensors. Returns their Fingerprint, which the
// checkpoint records as that of its initial weights.
uint64_t write_bare_checkpoint(const formats::TensorSource& tensors, int64_t parameters,
                               const Settings& config, const data::Tokenizer& tokenizer,
                               const fs::path& folder);

}  // namespace headroom::checkpoint
