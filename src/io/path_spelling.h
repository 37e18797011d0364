#pragma once

#include "io/files.h"

namespace headroom {

// Returns `path` with each missing component replaced by the name in its folder that looks the
// same, if there is exactly one. Look-alikes arise because macOS stores accents as separate
// characters, and word processors curl quotes and lengthen dashes.
fs::path as_spelt_on_disk(const fs::path& path);

}  // namespace headroom
