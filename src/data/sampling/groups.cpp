#include "data/sampling/groups.h"

#include <algorithm>
#include <cmath>

#include "base/balance.h"

namespace headroom::data {
namespace {

constexpr double kGroupSeconds = 60;

}  // namespace

std::vector<Group> cut_into_groups(std::vector<Draw> draws, int groups) {
  std::vector<Group> result(std::min<size_t>(std::max(groups, 1), draws.size()));
  std::vector<int64_t> costs(draws.size());
  for (size_t i = 0; i < draws.size(); ++i) costs[i] = std::max(draws[i].frames, 1);
  std::vector<int> group_of(draws.size()), sizes(result.size());
  Bins bins(static_cast<int>(result.size()));
  for (const int draw : costliest_first(costs)) {
    group_of[draw] = bins.lightest();
    ++sizes[bins.lightest()];
    bins.add_to_lightest(costs[draw]);
  }
  for (size_t group = 0; group < result.size(); ++group) result[group].reserve(sizes[group]);
  for (size_t i = 0; i < draws.size(); ++i) result[group_of[i]].push_back(draws[i]);
  return result;
}

int default_group_count(double batch_seconds, int ranks) {
  const double rank_seconds = batch_seconds / ranks;
  const auto miss = [&](int groups) { return std::abs(rank_seconds / groups - kGroupSeconds); };
  const int fewer = std::max(static_cast<int>(rank_seconds / kGroupSeconds), 1);
  return ranks * (miss(fewer + 1) < miss(fewer) ? fewer + 1 : fewer);
}

}  // namespace headroom::data
