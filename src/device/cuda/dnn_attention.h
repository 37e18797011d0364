#pragma once

#include <map>

#include "device/cuda/dnn_graph.h"
#include "device/device.h"

namespace headroom::cuda {

// A pass as the graph of small operations in which cuDNN 9 recognises attention, and runs it fused.
DnnGraph attention_graph(const AttentionShape& shape, bool backward);

class DnnAttention {
 public:
  explicit DnnAttention(Device& device);

  // Returns false, having done nothing, if cuDNN has no deterministic engine for the call that
  // stays within the shape's workspace.
  bool run(const AttentionCall& call);

 private:
  // Null if there is none.
  const DnnGraph* plan_for(const AttentionShape& shape, bool backward);

  Owned<cudnnHandle_t, cudnnDestroy> handle_;
  std::map<std::pair<AttentionShape, bool>, std::optional<DnnGraph>> plans_;
};

}  // namespace headroom::cuda
