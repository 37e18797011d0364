#include "base/balance.h"

#include <numeric>

#include "base/random.h"
#include "tests/support/files.h"

namespace headroom {
namespace {

TEST(Balance, AgreesWithAPlainSortAndSearch) {
  for (uint32_t trial = 0; trial < 40; ++trial) {
    const RandomKey key = root_key(trial, RandomPurpose::kSynthetic);
    std::vector<int64_t> costs(key.below(3000, 0));
    for (uint32_t i = 0; i < costs.size(); ++i) costs[i] = key.below(1 + trial * trial, i + 2);
    std::vector<int> order(costs.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return costs[a] > costs[b]; });
    ASSERT_EQ(costliest_first(costs), order);

    std::vector<int64_t> loads(1 + key.below(20, 1));
    Bins bins(static_cast<int>(loads.size()));
    for (const int item : order) {
      const auto least = std::min_element(loads.begin(), loads.end());
      ASSERT_EQ(bins.lightest(), least - loads.begin());
      ASSERT_EQ(bins.least_load(), *least);
      bins.add_to_lightest(costs[item]);
      *least += costs[item];
    }
  }
}

}  // namespace
}  // namespace headroom
