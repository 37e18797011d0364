#pragma once

#include "graph/runtime/layout.h"

namespace headroom::graph {

// What a graph's ops keep from one chunk of some streams to the next, such as attention's keys. Its
// size does not depend on how long the streams are. In every execution, utterance i is stream i.
class Carried {
 public:
  static int64_t bytes_for(const Graph& graph, int streams, DType type) {
    return extents_of(graph, streams, type).back().end();
  }

  // It starts as zeros.
  Carried(Device& device, const Graph& graph, int streams, DType type)
      : streams_(streams), extents_(extents_of(graph, streams, type)) {
    if (bytes() == 0) return;
    memory_ = device.allocate(bytes());
    device.zero(memory_.data(), bytes());
  }

  int streams() const { return streams_; }
  int64_t bytes() const { return extents_.back().end(); }
  Carver of_node(int node) const {
    return {memory_.data().plus_bytes(extents_[node].offset), extents_[node].bytes};
  }

 private:
  static std::vector<Extent> extents_of(const Graph& graph, int streams, DType type) {
    std::vector<Extent> extents;
    for (const Node& node : graph.nodes()) {
      Carver measure;
      node.op->measure_carried(measure, streams, type);
      extents.push_back({extents.empty() ? 0 : extents.back().end(), measure.used()});
    }
    return extents;
  }

  int streams_;
  std::vector<Extent> extents_;
  Memory memory_;
};

}  // namespace headroom::graph
