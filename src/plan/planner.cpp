#include "plan/planner.h"

#include <algorithm>

namespace headroom::plan {

using graph::BatchShape;
using graph::Layout;

Planner::Planner(const graph::Graph& graph, graph::Platform platform, Options options)
    : graph_(graph),
      platform_(platform),
      options_(options),
      fewest_recomputed_(options.backward && options.recompute == Switch::kOn ? graph.blocks() : 0),
      most_recomputed_(options.backward && options.recompute != Switch::kOff ? graph.blocks() : 0) {
}

Layout Planner::lay_out(const BatchShape& batch, int recomputed, bool small_tiles) const {
  const graph::Program& program =
      programs_
          .try_emplace(recomputed, graph_, graph::Program::Options{options_.backward, recomputed})
          .first->second;
  graph::Platform platform = platform_;
  if (small_tiles) platform.tile_bytes /= 8;
  return {program, batch, platform, options_.guard_bytes};
}

Layout Planner::fastest(const BatchShape& batch) const {
  return lay_out(batch, fewest_recomputed_, false);
}

Layout Planner::recomputing(const BatchShape& batch, int blocks) const {
  return lay_out(batch, std::clamp(blocks, fewest_recomputed_, most_recomputed_), false);
}

std::optional<Layout> Planner::fit(const BatchShape& batch, int64_t budget) const {
  for (const bool small_tiles : {false, true}) {
    Layout layout = lay_out(batch, fewest_recomputed_, small_tiles);
    if (layout.bytes() <= budget) return layout;
  }
  // Small tiles leave much of a GPU idle, which costs more than recomputing another block or two.
  if (platform_.device == DeviceKind::kCuda) {
    if (std::optional<Layout> layout = with_fewest_recomputed(batch, budget, false)) return layout;
  }
  return with_fewest_recomputed(batch, budget, true);
}

std::optional<Layout> Planner::with_fewest_recomputed(const BatchShape& batch, int64_t budget,
                                                      bool small_tiles) const {
  Layout best = lay_out(batch, most_recomputed_, small_tiles);
  if (best.bytes() > budget) return std::nullopt;
  // Recomputing one more block does not always lower the peak, so the bisection keeps only layouts
  // that it has seen to fit.
  for (int too_few = fewest_recomputed_, enough = most_recomputed_; enough - too_few > 1;) {
    const int middle = (too_few + enough) / 2;
    Layout layout = lay_out(batch, middle, small_tiles);
    (layout.bytes() <= budget ? enough : too_few) = middle;
    if (enough == middle) best = std::move(layout);
  }
  return best;
}

int64_t Planner::least_bytes(const BatchShape& batch) const {
  return std::min({fastest(batch).bytes(), lay_out(batch, fewest_recomputed_, true).bytes(),
                   lay_out(batch, most_recomputed_, true).bytes()});
}

}  // namespace headroom::plan
