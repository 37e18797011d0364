#pragma once

#include "graph/runtime/context.h"
#include "kernels/attention/flash_attention.h"
#include "ops/attention/attention.h"

namespace headroom::ops {

// Attention through the kernels of kernels/attention/flash_attention.h, or on a CPU those of
// kernels/cpu/blocked_attention.h.
class FlashAttention {
 public:
  struct Operands {
    Heads q, k, v;
    Positions positions;
    Parameter input_bias;
  };

  // kNone if the kernels cannot take these widths and alignments.
  static kernels::FlashShape shape_of(const Operands& operands);

  // Declares what the kernels need beyond the operands. The node must have its result.
  FlashAttention(graph::Node& node, const Operands& operands, Tensor result);

  int64_t workspace_bytes(const graph::Sizes& sizes, graph::Pass pass) const;

  // Returns false if the device declines the work. The whole workspace is then left to the caller.
  bool run(graph::Context& c, graph::Pass pass, const kernels::AttentionMask& mask, double scale,
           double dropout) const;

 private:
  kernels::FlashAttention describe(graph::Context& c, const kernels::AttentionMask& mask) const;
  kernels::FlashAttentionBackward take_workspace(Carver& memory, const graph::Sizes& sizes) const;
  void run_blocked(graph::Context& c, graph::Pass pass,
                   const kernels::FlashAttention& attention) const;
  Heads table() const;

  Operands in_;
  graph::Axis query_tiles_, key_tiles_;
  Tensor result_, low_bits_, normalizers_;
};

// The name of the case in selftest::override_cases() for heads of this shape.
std::string flash_case_name(kernels::FlashShape shape);

}  // namespace headroom::ops
