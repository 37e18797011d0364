#pragma once

#include <optional>
#include <string>
#include <vector>

#include <map>
#include "train/setup/learner.h"

namespace headroom::train {

struct Corruption {
  std::vector<int> blamed;  // Ranks; none where there is no majority to go by.
  std::string description;
};

// Detects flipped bits in the model's state. Replicated state is compared between the ranks.
// Sharded state may have no second copy, so its rank also compares it with a checksum of what its
// updates wrote.
class CorruptionWatch {
 public:
  // Collective, once the state is loaded. It does nothing on one rank, or unless `is_on`.
  CorruptionWatch(const Learner& learner, bool is_on);

  // Collective.
  std::optional<Corruption> compare_ranks() const;

 private:
  struct Finding {
    uint32_t common;  // The checksum of what every rank holds.
    uint32_t share;   // That of what its replicas hold too.
    int position;     // In its group.
    bool has_changed;
  };

  std::map<int64_t, uint32_t> sums_of_held_weights() const;
  Finding inspect() const;
  std::optional<Corruption> judge(const std::vector<Finding>& findings) const;

  const Learner& learner_;
  bool is_on_, is_sharded_;
  std::vector<std::string> hosts_, devices_;  // On rank 0.
  uint32_t invariant_ = 0;  // The sharded state's checksum invariant, as it was loaded.
  std::map<int64_t, uint32_t> held_sums_;  // Likewise, by offset.
};

}  // namespace headroom::train
