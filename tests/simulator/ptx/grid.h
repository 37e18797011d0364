#pragma once

#include <memory>
#include <vector>

#include "tests/simulator/ptx/warp.h"

namespace headroom::sim::ptx {

using Extent = std::array<uint32_t, 3>;

inline int64_t volume(const Extent& extent) { return int64_t{extent[0]} * extent[1] * extent[2]; }

struct Launch {
  Extent grid, block;
  int64_t shared_bytes;
  std::vector<std::byte> parameters;
};

// Runs a kernel's launches: a block at a time and a warp at a time, both in a seeded order.
class GridRunner {
 public:
  explicit GridRunner(Kernel kernel) : kernel_(std::move(kernel)) {}

  const Kernel& kernel() const { return kernel_; }
  void run(Launch& launch);
  // Runs up to so many blocks, spread over the grid, and meters them.
  Meter sample(Launch& launch, int64_t blocks);

 private:
  std::unique_ptr<Warp> start_warp(const Launch& launch, Block& block, int64_t block_index,
                                   int warp_index);
  void run_block(const Launch& launch, Block& block, int64_t index);

  Kernel kernel_;
  std::vector<std::unique_ptr<Warp>> idle_;  // Their constants are set already.
};

}  // namespace headroom::sim::ptx
