#pragma once

#include <string>
#include <vector>

#include "io/files.h"

namespace headroom::scoring {

// Returns a distinct name for each path: the fewest trailing components that tell it from the other
// paths.
std::vector<std::string> short_names(const std::vector<fs::path>& paths);

}  // namespace headroom::scoring
