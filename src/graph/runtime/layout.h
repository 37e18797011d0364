#pragma once

#include <cstdint>
#include <vector>

#include "graph/runtime/program.h"

namespace headroom::graph {

// A range of the arena.
struct Extent {
  int64_t offset = 0, bytes = 0;
  int64_t end() const { return offset + bytes; }
};

// The place in the arena of every buffer of one micro-batch. The layout's size is the peak memory
// use, and computing it needs no device.
class Layout {
 public:
  // The size that is reported for a micro-batch with more rows than kernels can index.
  static constexpr int64_t kUnaddressable = int64_t{1} << 60;

  // `guard_bytes` follow every buffer and workspace, for an executor to check.
  Layout(const Program& program, const BatchShape& batch, Platform platform,
         int64_t guard_bytes = 0);

  const Program& program() const { return *program_; }
  const Sizes& sizes() const { return sizes_; }
  int64_t guard_bytes() const { return guard_bytes_; }

  int64_t bytes() const { return bytes_; }
  int64_t largest_workspace() const;

  // All data from the host lies at the start of the arena, so that one copy uploads it.
  int64_t input_bytes() const { return input_bytes_; }
  Extent keys() const { return keys_; }
  Extent offsets(Axis axis) const { return axis_offsets_[axis.id]; }
  Extent owners(Axis axis) const { return axis_owners_[axis.id]; }

  Extent buffer(int index) const { return buffers_[index]; }
  Extent workspace(int instruction) const { return workspaces_[instruction]; }

 private:
  bool addressable() const;
  void place_inputs();
  void place_buffers();

  const Program* program_;
  Sizes sizes_;
  int64_t guard_bytes_;
  int64_t bytes_ = kUnaddressable, input_bytes_ = 0;
  Extent keys_;
  std::vector<Extent> axis_offsets_, axis_owners_, buffers_, workspaces_;
};

}  // namespace headroom::graph
