#include "plan/assignment.h"

#include <algorithm>
#include <map>

#include "base/balance.h"

namespace headroom::plan {
namespace {

// Ranks with the same memory.
struct Tier {
  int64_t group_frames = 0;
  std::vector<int> ranks;
  Bins loads{0};

  std::pair<int64_t, int> lightest() const { return {loads.least_load(), ranks[loads.lightest()]}; }
};

std::vector<data::Group> groups_of_step(std::vector<data::Draw> draws, int groups) {
  if (groups == 0) groups = static_cast<int>(draws.size());
  return data::cut_into_groups(std::move(draws), groups);
}

}  // namespace

std::vector<std::vector<int>> assign_groups(const std::vector<data::Group>& groups,
                                            const MemoryPlan& plan) {
  std::map<int64_t, Tier> tiers;
  for (int rank = 0; rank < std::ssize(plan.ranks); ++rank) {
    Tier& tier = tiers[plan.ranks[rank].limits.device];
    tier.group_frames = plan.ranks[rank].group_frames;
    tier.ranks.push_back(rank);
  }
  for (auto& entry : tiers) entry.second.loads = Bins(static_cast<int>(entry.second.ranks.size()));
  std::vector<int64_t> frames(groups.size());
  std::vector<bool> demanding(groups.size());
  for (size_t i = 0; i < groups.size(); ++i) {
    for (const data::Draw& draw : groups[i]) {
      frames[i] += std::max(draw.frames, plan.padded_frames);
      if (draw.frames > plan.easy_frames &&
          std::binary_search(plan.demanding.begin(), plan.demanding.end(), draw.index))
        demanding[i] = true;
    }
  }

  std::vector<std::vector<int>> assigned(plan.ranks.size());
  for (const int group : costliest_first(frames)) {
    Tier* chosen = &tiers.rbegin()->second;
    for (auto& entry : tiers) {
      Tier& tier = entry.second;
      // group_frames was measured with typical utterances. Uneven lengths and long transcripts need
      // more memory, so an eighth is added as slack.
      const bool has_room =
          !demanding[group] &&
          (groups[group].size() == 1 || frames[group] + frames[group] / 8 <= tier.group_frames);
      if (has_room && tier.lightest() < chosen->lightest()) chosen = &tier;
    }
    assigned[chosen->lightest().second].push_back(group);
    chosen->loads.add_to_lightest(frames[group]);
  }
  for (std::vector<int>& own : assigned) std::sort(own.begin(), own.end());
  return assigned;
}

std::vector<data::Group> share_of(std::vector<data::Draw> draws, int groups, const MemoryPlan& plan,
                                  int rank) {
  std::vector<data::Group> all = groups_of_step(std::move(draws), groups);
  const std::vector<int> own = assign_groups(all, plan)[rank];
  std::vector<data::Group> share(own.size());
  for (size_t i = 0; i < own.size(); ++i) share[i] = std::move(all[own[i]]);
  return share;
}

std::vector<int64_t> frames_by_rank(std::vector<data::Draw> draws, int groups,
                                    const MemoryPlan& plan) {
  const std::vector<data::Group> all = groups_of_step(std::move(draws), groups);
  std::vector<int64_t> frames;
  for (const std::vector<int>& own : assign_groups(all, plan)) {
    int64_t& sum = frames.emplace_back();
    for (const int group : own) {
      for (const data::Draw& draw : all[group]) sum += std::max(draw.frames, plan.padded_frames);
    }
  }
  return frames;
}

}  // namespace headroom::plan
