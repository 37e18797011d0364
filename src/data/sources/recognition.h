#pragma once

#include <memory>
#include <vector>

#include "data/sources/source.h"

namespace headroom::data {

// Detects the layout of a file or folder from its contents, and opens it. A tarred set may give
// several sources. Refuses an unknown layout, with a message that lists the known ones.
std::vector<std::unique_ptr<Source>> recognise(const fs::path& path,
                                               const std::shared_ptr<SourceContext>& context);

}  // namespace headroom::data
