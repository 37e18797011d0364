#pragma once

#include <map>

#include "device/cuda/dnn_graph.h"
#include "device/device.h"

namespace headroom::cuda {

// Builds the forward or backward pass as the graph of small operations that cuDNN 9 recognises as
// attention and runs fused.
DnnGraph attention_graph(const AttentionShape& shape, bool backward);

class DnnAttention {
 public:
  explicit DnnAttention(Device& device);

  // Returns false, having done nothing, if cuDNN has no deterministic engine for the call that
  // stays within the shape's workspace.
  bool run(const AttentionCall& call);

 private:
  // Returns null if cuDNN has no plan for this shape and pass.
  const DnnGraph* plan_for(const AttentionShape& shape, bool backward);

  Owned<cudnnHandle_t, cudnnDestroy> handle_;
  std::map<std::pair<AttentionShape, bool>, std::optional<DnnGraph>> plans_;
};

}  // namespace headroom::cuda
