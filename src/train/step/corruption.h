#pragma once

#include <optional>
#include <string>
#include <vector>

#include "train/setup/learner.h"

namespace headroom::train {

struct Corruption {
  std::vector<int> blamed;  // Ranks; none where there is no majority to go by.
  std::string description;
};

// Detects flipped bits in the model's state. Replicated state is compared between the ranks.
// Sharded state has no second copy, so its rank compares it with a checksum of what its updates
// wrote.
class CorruptionWatch {
 public:
  // Collective, once the state is loaded. It does nothing on one rank, or unless `is_on`.
  CorruptionWatch(const Learner& learner, bool is_on);

  // Collective.
  std::optional<Corruption> compare_ranks() const;

 private:
  uint32_t sum_of_replicated_state() const;

  const Learner& learner_;
  bool is_on_, is_sharded_;
  std::vector<std::string> hosts_, devices_;
  uint32_t invariant_ = 0;  // The sharded state's checksum invariant, as it was loaded.
};

}  // namespace headroom::train
