#include "plan/pace.h"

#include <cmath>

#include "device/counting_device.h"
#include "graph/runtime/execution.h"
#include "optim/stand_in_state.h"
#include "plan/largest_that.h"

namespace headroom::plan {
namespace {

graph::BatchShape shape_of_groups(const std::vector<UtteranceSize>& group, int64_t count) {
  std::vector<UtteranceSize> all;
  for (int64_t i = 0; i < count; ++i) all.insert(all.end(), group.begin(), group.end());
  return nn::shape_of(all, std::vector(count, static_cast<int>(group.size())));
}

double estimated_seconds(const graph::Layout& layout, const optim::Partition& partition,
                         const Card& card) {
  CountingDevice device(card);
  optim::StandInState state(device, layout.sizes().type(), partition);
  graph::Arena arena(device);
  graph::Execution execution(*state, layout, arena);
  device.reset();
  execution.run();
  return device.total().seconds;
}

}  // namespace

Pace fastest_pace(const Planner& planner, const optim::Partition& partition, const Card& card,
                  const Links& links, const Share& share, int64_t limit) {
  const auto seconds_of = [&](int64_t groups) {
    if (groups == 0) return 0.0;
    const std::optional<graph::Layout> layout =
        planner.fit(shape_of_groups(share.group, groups), limit);
    return layout ? estimated_seconds(*layout, partition, card) : HUGE_VAL;
  };

  // Each micro-batch then recomputes only as many blocks as it must, so coarse steps are enough.
  constexpr int kSteps = 4;
  Pace best;
  double least_seconds = HUGE_VAL;
  int64_t most_groups = 0;
  for (int step = 0; step <= kSteps && most_groups < share.groups; ++step) {
    const int blocks = planner.most_recomputed() * step / kSteps;
    const auto fits = [&](int64_t groups) {
      return planner.recomputing(shape_of_groups(share.group, groups), blocks).bytes() <= limit;
    };
    const int64_t groups =
        fits(share.groups) ? share.groups : std::max<int64_t>(largest_that(share.groups, fits), 1);
    if (groups <= most_groups) continue;
    most_groups = groups;
    const int64_t full_batches = share.groups / groups;
    const double seconds =
        static_cast<double>(full_batches) * seconds_of(groups) + seconds_of(share.groups % groups);
    const auto passes = static_cast<int>(ceil_div(share.groups, groups));
    if (!std::isfinite(seconds)) continue;
    const double in_all =
        seconds + (partition.placement.shards_weights()
                       ? exposed_seconds(partition, planner.platform().type, links, seconds, passes)
                       : 0);
    if (in_all >= least_seconds) continue;
    least_seconds = in_all;
    best = {blocks, seconds, passes};
  }
  return best;
}

}  // namespace headroom::plan
