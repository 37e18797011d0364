#pragma once

#include "kernels/attention/flash_attention.h"

// The method of flash_attention.h on a CPU, where a block of scores stays in the cache. BLAS would
// spend a third of its time on copying such thin operands.
namespace headroom::kernels {

inline bool suits_blocked_attention(DType type, FlashShape shape, bool has_positions,
                                    const AttentionMask& mask, double dropout) {
  return type == DType::kF32 && shape != FlashShape::kNarrow && !has_positions && mask.sees_all() &&
         dropout == 0;
}

struct BlockedAttentionForward {
  static constexpr bool kIsOnlyForCpu = true;

  FlashAttention a;

  Traffic traffic() const {
    return {a.input_elements() + a.query_elements(a.v.count), a.query_elements(1),
            a.forward_flops()};
  }
};

struct BlockedAttentionBackward {
  static constexpr bool kIsOnlyForCpu = true;

  FlashAttention a;
  Columns dy;
  Columns dq, dk, dv;  // Each is optional.

  Traffic traffic() const {
    return {2 * (a.input_elements() + a.query_elements(a.v.count)), a.query_elements(1),
            a.forward_flops() * 5 / 2};
  }
};

}  // namespace headroom::kernels
