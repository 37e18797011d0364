#pragma once

#include "io/files.h"

namespace headroom {

// `path`, with each part that does not exist replaced by the one name in its folder that looks the
// same. macOS stores accents as separate characters, and word processors curl quotes and lengthen
// dashes.
fs::path as_spelt_on_disk(const fs::path& path);

}  // namespace headroom
