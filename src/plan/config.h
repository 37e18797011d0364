#pragma once

#include <cstdint>
#include <vector>

#include "formats/schema.h"

namespace headroom::plan {

// Keys `memory.*`.
struct MemoryConfig {
  enum class OnOom { kRetry, kSkip, kStop };

  std::vector<int64_t> device, host;  // None, one for all ranks, or one for each.
  Switch sharding = Switch::kAuto, recompute = Switch::kAuto, offload = Switch::kAuto;
  OnOom on_oom = OnOom::kRetry;
  double max_skipped = 0.05;
  double assumed_seconds = 15;

  void declare(Schema& schema);
  // 0 where none is given. They refuse a list that does not match the ranks.
  int64_t device_limit(int rank, int ranks) const;
  int64_t host_limit(int rank, int ranks) const;
};

}  // namespace headroom::plan
