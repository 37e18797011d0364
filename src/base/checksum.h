#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace headroom {

// The 64-bit XXH3 hash. Pass an earlier result as `seed` to chain several buffers. Stores and
// checkpoints hold these values, so the algorithm must not change.
uint64_t checksum(const void* data, size_t bytes, uint64_t seed = 0);

inline uint64_t checksum(std::string_view text) { return checksum(text.data(), text.size()); }

}  // namespace headroom
