#pragma once

#include "formats/schema.h"

namespace headroom::nn {

// Of any key that counts a layer's channels.
inline constexpr Range kWidth = {1, 32768};

}  // namespace headroom::nn
