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
      is_sharded_(learner.plan.placement.shards()),
      hosts_(learner.world.collect(host::name())),
      devices_(learner.world.collect(learner.state->device().name())) {
  if (!is_on_ || !is_sharded_) return;
  learner.world.together([&] {
    invariant_ = learner.optimizer->invariant();
    held_sums_ = sums_of_held_weights();
  });
}

// An update overwrites the 16-bit weights, and so undoes a flipped bit, but not while they are held
// by train.freeze_until. If they are sharded too, there may be no copy to compare them with.
std::map<int64_t, uint32_t> CorruptionWatch::sums_of_held_weights() const {
  const graph::ModelState& state = *learner_.state;
  std::map<int64_t, uint32_t> sums;
  if (!state.shape().slices || !is_narrow(state.type())) return sums;
  for (const optim::Span& span : learner_.optimizer->held()) {
    const std::array<graph::Bytes, 1> weights = {
        {{state.weights(span.first), span.count * size_of(state.type())}}};
    sums[span.first] = graph::sum_of_words(state.device(), weights);
  }
  return sums;
}

CorruptionWatch::Finding CorruptionWatch::inspect() const {
  const graph::ModelState& state = *learner_.state;
  const graph::ModelState::Shape& shape = state.shape();
  const int64_t weight_bytes = (shape.frozen_size + shape.flat_size) * size_of(state.type());
  std::vector<graph::Bytes> common = {{state.statistics(0), shape.weight_bytes() - weight_bytes}},
                            share;
  (shape.slices ? share : common).push_back({state.own_weights(-shape.frozen_size), weight_bytes});
  const Memory& slots = learner_.optimizer->slots();
  (is_sharded_ ? share : common).push_back({slots.data(), slots.bytes()});
  const bool has_changed =
      is_sharded_ && (learner_.optimizer->invariant() != invariant_ ||
                      !std::ranges::includes(held_sums_, sums_of_held_weights()));
  const bool has_replicas = !share.empty() && learner_.mesh.replicas.size() > 1;
  return {graph::sum_of_words(state.device(), common),
          has_replicas ? graph::sum_of_words(state.device(), share) : 0, learner_.mesh.group.rank(),
          has_changed};
}

std::optional<Corruption> CorruptionWatch::compare_ranks() const {
  if (!is_on_) return std::nullopt;
  const comm::World& world = learner_.world;
  std::optional<Corruption> found = judge(world.collect(inspect()));
  bool is_corrupt = found.has_value();
  world.broadcast(is_corrupt);
  if (!is_corrupt) return std::nullopt;
  Corruption corruption = std::move(found).value_or(Corruption{});
  world.broadcast(corruption.blamed);
  world.broadcast(corruption.description);
  return corruption;
}

std::optional<Corruption> CorruptionWatch::judge(const std::vector<Finding>& findings) const {
  const auto named = [&](const std::vector<int>& ranks) {
    std::vector<std::string> names;
    for (size_t i = 0; i < std::min(ranks.size(), kMostNamedRanks); ++i)
      names.push_back(fmt::format("rank {} ({})", ranks[i], hosts_[ranks[i]]));
    return join(names, ", ") + (ranks.size() > kMostNamedRanks ? " and more" : "");
  };

  std::vector<int> changed;
  // Different processors may round an update differently, so only ranks with the same kind are
  // compared. Position -1 stands for the state that all positions have in common.
  std::map<std::pair<int, std::string>, std::map<uint32_t, std::vector<int>>> peers;
  for (int rank = 0; rank < std::ssize(findings); ++rank) {
    if (findings[rank].has_changed) changed.push_back(rank);
    peers[{-1, devices_[rank]}][findings[rank].common].push_back(rank);
    peers[{findings[rank].position, devices_[rank]}][findings[rank].share].push_back(rank);
  }
  if (!changed.empty())
    return Corruption{changed, "the state of " + named(changed) + " changed between two updates"};
  for (const auto& [kind, by_sum] : peers) {
    if (by_sum.size() == 1) continue;
    size_t ranks = 0;
    for (const auto& [sum, same] : by_sum) ranks += same.size();
    const std::vector<int> odd = dissenters(by_sum, ranks);
    if (odd.size() < ranks)
      return Corruption{odd, "the state of " + named(odd) + " differs from that of most ranks"};
    return Corruption{
        {}, "the states of " + named(odd) + " differ, and no majority says whose is right"};
  }
  return std::nullopt;
}

}  // namespace headroom::train
