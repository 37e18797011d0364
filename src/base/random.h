#pragma once

#include <cmath>
#include <cstdint>

#include "base/portable.h"

namespace headroom {

// Counter-based random numbers. A draw is a pure function of a key and a counter, and a key depends
// only on the indices that it was derived from (seed, step, utterance, ...). So no result depends
// on which thread or rank draws it, or in what order.
struct RandomKey {
  uint64_t state = 0;

  // Derives an independent key for each index, with SplitMix64's output function.
  HEADROOM_PORTABLE RandomKey derive(uint64_t index) const {
    uint64_t x = state + (index + 1) * 0x9E3779B97F4A7C15ULL;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
    return {x ^ (x >> 31)};
  }

  // Uses only 32-bit arithmetic, so that a loop over counters vectorises.
  HEADROOM_PORTABLE uint32_t bits(uint32_t counter) const {
    uint32_t x = static_cast<uint32_t>(state) + counter * 0x9E3779B9U;
    x = (x ^ (x >> 16)) * 0x7FEB352DU;
    x ^= static_cast<uint32_t>(state >> 32);
    x = (x ^ (x >> 15)) * 0x846CA68BU;
    return x ^ (x >> 16);
  }

  // In [0, 1).
  HEADROOM_PORTABLE float uniform(uint32_t counter) const {
    return static_cast<float>(static_cast<int32_t>(bits(counter) >> 8)) * 0x1p-24F;
  }

  // In [0, limit).
  HEADROOM_PORTABLE uint32_t below(uint32_t limit, uint32_t counter) const {
    return static_cast<uint32_t>((uint64_t{bits(counter)} * limit) >> 32);
  }

  // Standard normal, by Box and Muller's method. Uses counters 2 * counter and the next.
  HEADROOM_PORTABLE float normal(uint32_t counter) const {
    const float radius = sqrtf(-2 * logf(1 - uniform(2 * counter)));
    return radius * cosf(6.2831853F * uniform(2 * counter + 1));
  }
};

// What a run draws random numbers for. Each purpose has keys of its own.
enum class RandomPurpose : uint64_t {
  kWeights,
  kShuffle,
  kStep,
  kUtterance,
  kDither,
  kSynthetic,
  kAugmentation
};

inline RandomKey root_key(uint64_t seed, RandomPurpose purpose) {
  return RandomKey{}.derive(seed).derive(static_cast<uint64_t>(purpose));
}

}  // namespace headroom
