#pragma once

#include <memory>
#include <vector>

#include "data/sources/source.h"

namespace headroom::data {

// Tells a file's or a folder's layout by what it holds. A tarred set may give several sources.
// Refuses what is no source, and says what would be one.
std::vector<std::unique_ptr<Source>> recognise(const fs::path& path,
                                               const std::shared_ptr<SourceContext>& context);

}  // namespace headroom::data
