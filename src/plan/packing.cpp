#include "plan/packing.h"

#include <algorithm>

namespace headroom::plan {
namespace {

// Finds the longest prefix of `count` items for which `attempt(length)` gives a batch, by doubling
// and then bisection. Appends that batch to `batches` and returns the length, or 0 if nothing fits.
template <class Attempt>
size_t take_prefix(size_t count, std::vector<PlannedBatch>& batches, const Attempt& attempt) {
  std::optional<PlannedBatch> best;
  size_t fits = 0;
  constexpr size_t kFirstGuess = 64;
  for (size_t too_many = count + 1; too_many - fits > 1;) {
    const size_t length =
        too_many > count ? std::min(count, std::max(2 * fits, kFirstGuess)) : (fits + too_many) / 2;
    std::optional<PlannedBatch> planned = attempt(length);
    (planned ? fits : too_many) = length;
    if (planned) best = std::move(planned);
  }
  if (best) batches.push_back(std::move(*best));
  return fits;
}

std::optional<PlannedBatch> fit_alone(const Planner& planner, const Group& group, int64_t limit) {
  nn::MicroBatch batch = batch_of({&group, 1});
  std::optional<graph::Layout> layout = planner.fit(batch.shape(), limit);
  if (!layout) return std::nullopt;
  return PlannedBatch{std::move(batch), std::move(*layout)};
}

void pack_hard_group(const Planner& planner, Group group, int64_t limit, Packing& packing) {
  if (auto whole = fit_alone(planner, group, limit))
    return packing.batches.push_back(std::move(*whole));
  std::erase_if(group, [&](const data::Utterance* utterance) {
    const bool oversize = !fit_alone(planner, {utterance}, limit);
    if (oversize) packing.oversize.push_back(utterance);
    return oversize;
  });
  int pieces = 0;
  for (auto next = group.begin(); next != group.end(); ++pieces) {
    next += take_prefix(group.end() - next, packing.batches, [&](size_t length) {
      return fit_alone(planner, Group(next, next + length), limit);
    });
  }
  if (pieces > 1) packing.split.push_back(std::move(group));
}

}  // namespace

std::vector<Group> groups_of(const data::Batch& batch) {
  std::vector<Group> groups;
  const data::Utterance* next = batch.utterances.data();
  for (const int size : batch.group_sizes) {
    for (const data::Utterance*& member : groups.emplace_back(size)) member = next++;
  }
  return groups;
}

nn::MicroBatch batch_of(std::span<const Group> groups) {
  nn::MicroBatch batch;
  for (const Group& group : groups) {
    batch.utterances.insert(batch.utterances.end(), group.begin(), group.end());
    batch.group_sizes.push_back(static_cast<int>(group.size()));
  }
  return batch;
}

const PlannedBatch* Packing::largest() const {
  const auto found = std::max_element(
      batches.begin(), batches.end(),
      [](const auto& a, const auto& b) { return a.layout.bytes() < b.layout.bytes(); });
  return found == batches.end() ? nullptr : &*found;
}

Packing pack(const Planner& planner, std::span<const Group> groups, Budget budget) {
  Packing packing;
  while (!groups.empty()) {
    const size_t taken = take_prefix(
        groups.size(), packing.batches, [&](size_t length) -> std::optional<PlannedBatch> {
          nn::MicroBatch batch = batch_of(groups.first(length));
          graph::Layout layout = planner.fastest(batch.shape());
          if (layout.bytes() > budget.reserved && budget.recomputed_blocks > 0)
            layout = planner.recomputing(batch.shape(), budget.recomputed_blocks);
          if (layout.bytes() > budget.reserved) return std::nullopt;
          return PlannedBatch{std::move(batch), std::move(layout)};
        });
    if (taken == 0) {
      pack_hard_group(planner, groups.front(), budget.limit, packing);
    } else if (budget.recomputed_blocks > 0) {
      // It may fit with fewer.
      PlannedBatch& planned = packing.batches.back();
      if (auto layout = planner.fit(planned.batch.shape(), budget.reserved))
        planned.layout = std::move(*layout);
    }
    groups = groups.subspan(std::max<size_t>(taken, 1));
  }
  return packing;
}

}  // namespace headroom::plan
