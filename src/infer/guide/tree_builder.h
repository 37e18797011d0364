#pragma once

#include <vector>

#include "kernels/search/guide.h"

namespace headroom::infer {

// Owns the slots of a kernels::HashedTree.
template <class Node>
class TreeBuilder {
 public:
  TreeBuilder() = default;
  // A third of the slots stay empty, which keeps a search for an absent node short.
  explicit TreeBuilder(int64_t most_nodes) : nodes_(most_nodes + most_nodes / 2 + 1) {}

  kernels::HashedTree<Node> tree() const {
    return {nodes_.data(), static_cast<int32_t>(nodes_.size())};
  }
  Node& operator[](int32_t id) { return nodes_[id]; }

  // Returns the node's id, and whether it is new.
  std::pair<int32_t, bool> add(int32_t parent, int32_t label) {
    const int32_t id = tree().slot_for(parent, label);
    if (nodes_[id].label >= 0) return {id, false};
    nodes_[id].parent = parent;
    nodes_[id].label = label;
    return {id, true};
  }

  // Sets the node's `suffix`. All shorter nodes must be there, with their own.
  void link_to_suffix(int32_t id) {
    Node& node = nodes_[id];
    for (int32_t shorter = node.parent; shorter != kernels::kRoot;) {
      shorter = nodes_[shorter].suffix;
      if (const int32_t found = tree().child(shorter, node.label); found >= 0) {
        node.suffix = found;
        return;
      }
    }
  }

 private:
  std::vector<Node> nodes_;
};

}  // namespace headroom::infer
