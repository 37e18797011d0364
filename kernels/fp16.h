#pragma once

#include "kernels/bf16.h"

namespace headroom::kernels {

// IEEE binary16 as a storage type: arithmetic is in float. The host converts as the GPU does: to
// nearest even, with subnormals, and to infinity from 65520. It does so without branches, so that
// loops vectorise.
class Fp16 {
 public:
  static constexpr float kLargest = 65504;

  Fp16() = default;
  HEADROOM_PORTABLE Fp16(float value) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits_) : "f"(value));
#else
    const auto word = same_bits<int32_t>(value);
    const int32_t size = word & 0x7FFFFFFF;
    const int32_t normal = (size - kRebias + 0xFFF + (size >> 13 & 1)) >> 13;
    // The last bit of 0.5F is worth 2^-24, fp16's smallest subnormal, so adding 0.5 does the
    // rounding.
    const int32_t subnormal = same_bits<int32_t>(same_bits<float>(size) + 0.5F) & 0x7FF;
    const int32_t rounded = normal < 0x400 ? subnormal : normal < kInfinity ? normal : kInfinity;
    bits_ = size > 0x7F800000 ? 0x7FFF : (word >> 16 & 0x8000) | rounded;
#endif
  }
  HEADROOM_PORTABLE operator float() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits_));
    return value;
#else
    const int32_t size = bits_ & 0x7FFF;
    const int32_t normal = (size << 13) + (size < kInfinity ? kRebias : 2 * kRebias);
    const auto subnormal = same_bits<int32_t>(static_cast<float>(size) * 0x1p-24F);
    return same_bits<float>((bits_ & 0x8000U) << 16 | (size < 0x400 ? subnormal : normal));
#endif
  }

 private:
  static constexpr int32_t kInfinity = 0x7C00;
  static constexpr int32_t kRebias = (127 - 15) << 23;  // The difference of the exponent biases.

  uint16_t bits_;
};

}  // namespace headroom::kernels
