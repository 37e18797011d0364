#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

// Greedy load balancing: placing the costliest items first, each in the lightest bin, balances the
// bins to within the smallest items. It must be fast, because every rank runs it for every step, on
// tens of thousands of items.
namespace headroom {

// Returns the indices of `costs` by descending cost. Equal costs keep their original order.
std::vector<int> costliest_first(const std::vector<int64_t>& costs);

// Tracks the loads of bins that start empty. It is a tournament tree and not a heap, because a
// tournament tree can be updated without branches.
class Bins {
 public:
  static constexpr int kIndexBits = 24;

  explicit Bins(int count);

  // The bin with the least load. A tie goes to the lowest index.
  int lightest() const { return static_cast<int>(winners_[1] & ((1 << kIndexBits) - 1)); }
  int64_t least_load() const { return winners_[1] >> kIndexBits; }

  void add_to_lightest(int64_t cost) {
    int64_t winner = winners_[1] + (cost << kIndexBits);
    for (size_t node = winners_.size() / 2 + lightest(); node > 0; node /= 2) {
      winners_[node] = winner;
      winner = std::min(winner, winners_[node ^ 1]);
    }
  }

 private:
  // Each node packs a load above a bin's index. The root is node 1, and the bins are the leaves.
  std::vector<int64_t> winners_;
};

}  // namespace headroom
