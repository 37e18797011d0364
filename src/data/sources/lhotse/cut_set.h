#pragma once

#include <memory>
#include <vector>

#include "data/sources/fields.h"
#include "data/sources/source.h"

namespace headroom::data {

bool is_cut(const Fields& fields);

// Lhotse's cuts: one file of them, or the shards of a Shar. `path` is what the user gave.
std::unique_ptr<Source> open_cuts(const fs::path& path, std::vector<fs::path> files,
                                  std::shared_ptr<SourceContext> context);

}  // namespace headroom::data
