#pragma once

#include <array>
#include "graph/runtime/context.h"
#include "ops/attention/heads.h"

namespace headroom::ops {

// Attention with no positions, mask or dropout, through Device::attend. Utterances are batched into
// a few rounded shapes, because cuDNN builds a plan for each shape.
class FusedAttention {
 public:
  // `order` is a table of Sizes::longest_first.
  FusedAttention(const std::array<Heads, 3>& qkv, graph::Tensor order, graph::Tensor result)
      : qkv_(qkv), order_(order), result_(result), heads_(qkv[0].count) {}

  // Returns 0 if no device could use the fused kernel for these sizes.
  int64_t workspace_bytes(const graph::Sizes& sizes, graph::Pass pass) const;
  // Returns false if the device declines the work. The whole workspace is then left to the caller.
  bool run(graph::Context& c, graph::Pass pass) const;

 private:
  std::vector<AttentionShape> runs(const graph::Sizes& sizes, graph::Pass pass) const;

  std::array<Heads, 3> qkv_;
  graph::Tensor order_, result_;
  int heads_;
};

}  // namespace headroom::ops
