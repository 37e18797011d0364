#pragma once

#include <map>
#include <vector>

#include "tests/simulator/ptx/syntax.h"

namespace headroom::sim::ptx {

// What one PTX instruction is assumed to cost a warp on an H100.
struct Cost {
  enum class Kind { kPlain, kLoad, kStore, kAsyncCopy, kWaitForCopies, kEndsBasicBlock };

  Kind kind = Kind::kPlain;
  float slots = 1;    // The machine instructions that it becomes.
  float latency = 5;  // The cycles until its result is ready, unless that comes from global memory.
  bool is_special_function = false, is_double = false;
  int tensor_flops = 0;
  std::vector<int> results, sources;  // Registers, numbered by `names`.
};

Cost cost_of(const Statement& statement, std::map<std::string_view, int>& names);

}  // namespace headroom::sim::ptx
