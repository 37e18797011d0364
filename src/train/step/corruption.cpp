#include "train/step/corruption.h"

#include <map>

#include "base/text.h"
#include "device/host.h"
#include "graph/runtime/inspection.h"

namespace headroom::train {
namespace {

constexpr size_t kMostNamedRanks = 8;

// Returns the ranks whose checksum differs from the majority's, or all ranks if there is no
// majority.
std::vector<int> dissenters(const std::map<uint32_t, std::vector<int>>& ranks_by_sum,
                            size_t ranks) {
  std::vector<int> found;
  for (const auto& [sum, same] : ranks_by_sum) {
    if (2 * same.size() <= ranks) found.insert(found.end(), same.begin(), same.end());
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace

CorruptionWatch::CorruptionWatch(const Learner& learner, bool is_on)
    : learner_(learner),
      is_on_(is_on && learner.world.size() > 1),
      is_sharded_(learner.plan.placement.sharded),
      hosts_(learner.world.gather(host::name())),
      devices_(learner.world.gather(learner.state->device().name())) {
  if (is_on_ && is_sharded_)
    learner.world.together([&] { invariant_ = learner.optimizer->invariant(); });
}

uint32_t CorruptionWatch::sum_of_replicated_state() const {
  const graph::ModelState& state = *learner_.state;
  std::vector<graph::Bytes> all = {
      {state.weights(-state.shape().frozen_size), state.shape().weight_bytes()}};
  if (!is_sharded_)
    all.push_back({learner_.optimizer->slots().data(), learner_.optimizer->slots().bytes()});
  return graph::sum_of_words(state.device(), all);
}

std::optional<Corruption> CorruptionWatch::compare_ranks() const {
  if (!is_on_) return std::nullopt;
  struct Finding {
    uint32_t sum;
    bool has_changed;
  };
  const bool has_changed = is_sharded_ && learner_.optimizer->invariant() != invariant_;
  const auto findings = learner_.world.gather(Finding{sum_of_replicated_state(), has_changed});
  const auto named = [&](const std::vector<int>& ranks) {
    std::vector<std::string> names;
    for (size_t i = 0; i < std::min(ranks.size(), kMostNamedRanks); ++i)
      names.push_back(fmt::format("rank {} ({})", ranks[i], hosts_[ranks[i]]));
    return join(names, ", ") + (ranks.size() > kMostNamedRanks ? " and more" : "");
  };

  std::vector<int> changed;
  // Different processors may round an update differently, so only ranks with the same kind are
  // compared.
  std::map<std::string, std::map<uint32_t, std::vector<int>>> by_device;
  for (int rank = 0; rank < std::ssize(findings); ++rank) {
    if (findings[rank].has_changed) changed.push_back(rank);
    by_device[devices_[rank]][findings[rank].sum].push_back(rank);
  }
  if (!changed.empty())
    return Corruption{changed, "the state of " + named(changed) + " changed between two updates"};
  for (const auto& [device, by_sum] : by_device) {
    if (by_sum.size() == 1) continue;
    const auto ranks = static_cast<size_t>(std::ranges::count(devices_, device));
    const std::vector<int> odd = dissenters(by_sum, ranks);
    if (odd.size() < ranks)
      return Corruption{odd, "the state of " + named(odd) + " differs from that of most ranks"};
    return Corruption{
        {}, "the states of " + named(odd) + " differ, and no majority says whose is right"};
  }
  return std::nullopt;
}

}  // namespace headroom::train
