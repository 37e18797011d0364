#pragma once

#include <cstdint>
#include <vector>

#include "formats/schema.h"

namespace headroom::plan {

// Keys `memory.*`.
struct MemoryConfig {
  enum class Sharding { kAuto, kOn, kOff, kWeights };
  enum class OnOom { kRetry, kSkip, kStop };

  // Limits in bytes. Each list is empty, or has one size for all ranks, or one for each rank.
  std::vector<int64_t> device, host;
  Sharding sharding = Sharding::kAuto;
  int sharding_group = 0;
  Switch recompute = Switch::kAuto, offload = Switch::kAuto;
  OnOom on_oom = OnOom::kRetry;
  double max_skipped = 0.05;
  double assumed_seconds = 15;

  void declare(Schema& schema);
  // These return the rank's limit in bytes, or 0 if none is set. They refuse a list whose length
  // does not match the number of ranks.
  int64_t device_limit(int rank, int ranks) const;
  int64_t host_limit(int rank, int ranks) const;
  // Whether memory.sharding_group can apply to a job of this size.
  bool group_suits(int ranks) const {
    return sharding_group == 0 || sharding_group >= ranks || ranks % sharding_group == 0;
  }
  // The ranks in the largest group that is allowed. Refuses a size that does not divide the ranks.
  int largest_group(int ranks) const;
};

}  // namespace headroom::plan
