#pragma once

#include "checkpoint/checkpoint.h"

namespace headroom::families {

enum class Toolkit { kHuggingFace, kNemo, kPeft };
enum class KeptHead { kAll, kTransducer, kCtc };

// Atomically writes a model in another toolkit's format. Refuses a model that the toolkit would
// compute differently, and an `out` that exists.
void export_model(const fs::path& path, Toolkit toolkit, KeptHead head, const fs::path& out,
                  checkpoint::Weights weights = checkpoint::Weights::kAverage);

}  // namespace headroom::families
