#pragma once

#include <array>
#include "graph/runtime/context.h"
#include "ops/attention/heads.h"

namespace headroom::ops {

// Attention with no positions, mask or dropout, through Device::attend. Utterances go in runs of a
// few round shapes, because cuDNN plans for each.
class FusedAttention {
 public:
  // `order` is a table of Sizes::longest_first.
  FusedAttention(const std::array<Heads, 3>& qkv, graph::Tensor order, graph::Tensor result)
      : qkv_(qkv), order_(order), result_(result), heads_(qkv[0].count) {}

  // 0 where no device would take it.
  int64_t workspace_bytes(const graph::Sizes& sizes, graph::Pass pass) const;
  // False if the device does not take it; it then leaves the whole workspace to the caller.
  bool run(graph::Context& c, graph::Pass pass) const;

 private:
  std::vector<AttentionShape> runs(const graph::Sizes& sizes, graph::Pass pass) const;

  std::array<Heads, 3> qkv_;
  graph::Tensor order_, result_;
  int heads_;
};

}  // namespace headroom::ops
