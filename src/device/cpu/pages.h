#pragma once

#include "device/memory.h"

namespace headroom {

// Maps zeroed pages directly, so that releasing the memory returns it to the operating system.
// Without `commits`, the system does not check that it could supply them all.
Memory map_pages(int64_t bytes, bool commits = true);

}  // namespace headroom
