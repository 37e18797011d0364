#pragma once

#include <string>
#include <vector>

#include "io/files.h"

namespace headroom::scoring {

// A short name for each path, all different: as much of its end as tells it from the others.
std::vector<std::string> short_names(const std::vector<fs::path>& paths);

}  // namespace headroom::scoring
