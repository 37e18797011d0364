#pragma once

#include "base/schema.h"

namespace headroom::models {

// Of any key that counts a layer's channels.
inline constexpr Range kWidth = {1, 32768};

}  // namespace headroom::models
