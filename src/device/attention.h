#pragma once

#include <compare>
#include <cstdint>

#include "device/matmul.h"

namespace headroom {

// Plain self-attention in one fused kernel, over sequences that are padded to one length.
struct AttentionShape {
  DType type;
  int heads, sequences, frames, head_width;

  int64_t rows() const { return int64_t{heads} * sequences * frames; }
  int64_t elements() const { return rows() * head_width; }
  // cuDNN's deterministic backward pass keeps the gradient of every score.
  int64_t score_bytes() const { return rows() * frames * size_of(type); }
  // The workspace that a memory plan reserves for cuDNN. It is an upper bound, since the exact need
  // can be queried only on a GPU.
  int64_t workspace_bytes(bool backward) const {
    return (backward ? score_bytes() : 0) + (4 << 20);
  }
  auto operator<=>(const AttentionShape&) const = default;
};

// The tensors are [heads, sequences, frames, head_width]. The outputs are undefined at padded
// frames.
struct AttentionCall {
  AttentionShape shape;
  const int32_t* lengths;  // [sequences], on the device
  Pointer queries, keys, values, result;
  Pointer normalizers, sums;  // wide [rows], for the call's own use
  Pointer workspace;
  // With dresult, the call also writes the three gradients.
  Pointer dresult, dqueries, dkeys, dvalues;
};

}  // namespace headroom
