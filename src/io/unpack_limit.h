#pragma once

#include <cstdint>

#include "base/units.h"

namespace headroom::io {

// A guard against decompression bombs. Real manifests unpack to less than 50 times their size, and
// audio and features to less than 10.
inline constexpr int64_t kMaxUnpackedRatio = 250;
inline constexpr int64_t kFreelyUnpackedBytes = 32 * kMiB;  // Allowed at any ratio.

inline bool exceeds_unpack_limit(int64_t unpacked_bytes, int64_t packed_bytes) {
  return unpacked_bytes > kFreelyUnpackedBytes && unpacked_bytes / kMaxUnpackedRatio > packed_bytes;
}

}  // namespace headroom::io
