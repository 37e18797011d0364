#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "device/device.h"
#include "graph/ir/axis.h"

namespace headroom::graph {

class Graph;

// The device and the precision that memory is planned for.
struct Platform {
  DeviceKind device = DeviceKind::kCpu;
  DType type = DType::kF32;
  // Ops that work in tiles keep each tile within this size, unless their smallest tile is larger.
  int64_t tile_bytes = default_tile_bytes(device);

  static int64_t default_tile_bytes(DeviceKind device);
};

// All that varies between one micro-batch and the next, apart from values.
struct BatchShape {
  std::vector<int> group_sizes;           // Utterances in each; none is empty.
  std::vector<std::vector<int>> lengths;  // For each of the graph's input axes, by utterance.
};

// The lengths of all of a graph's axes, for one micro-batch.
class Sizes {
 public:
  Sizes(const Graph& graph, const BatchShape& batch, Platform platform);

  const Platform& platform() const { return platform_; }
  DType type() const { return platform_.type; }
  int views() const { return views_; }
  int utterances() const { return utterances_; }  // Each view counts as one.
  int groups() const { return groups_; }

  std::span<const int64_t> offsets(Axis axis) const { return offsets_[axis.id]; }
  int64_t total(Axis axis) const { return offsets_[axis.id].back(); }
  int64_t length(Axis axis, int part) const {
    return offsets_[axis.id][part + 1] - offsets_[axis.id][part];
  }
  int64_t longest(Axis axis) const;
  // The parts in order of falling length; equal ones keep their order.
  const std::vector<int32_t>& longest_first(Axis axis) const;

 private:
  int64_t length_of(const AxisInfo& axis, const BatchShape& batch, int part) const;

  Platform platform_;
  int views_, utterances_, groups_;
  std::vector<std::vector<int64_t>> offsets_;
  mutable std::vector<std::vector<int32_t>> orders_;
};

}  // namespace headroom::graph
