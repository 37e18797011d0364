#pragma once

#include <vector>

#include "io/files.h"

namespace headroom::families {

// Atomically writes a checkpoint with the mean of the models' weights and running statistics.
// Refuses models of different architectures or tokenizers, and an `out` that exists.
void average_models(const std::vector<fs::path>& paths, const fs::path& out);

}  // namespace headroom::families
