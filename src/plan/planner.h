#pragma once

#include <map>
#include <optional>

#include "formats/schema.h"
#include "graph/runtime/layout.h"

namespace headroom::plan {

// The ways to lay a graph out, from the fastest to the smallest.
class Planner {
 public:
  struct Options {
    bool backward = true;
    Switch recompute = Switch::kAuto;
    int64_t guard_bytes = 0;
  };

  Planner(const graph::Graph& graph, graph::Platform platform, Options options);

  const graph::Platform& platform() const { return platform_; }
  int views() const { return graph_.views(); }

  graph::Layout fastest(const graph::BatchShape& batch) const;
  // The fastest within the budget: with smaller tiles, then with as few blocks recomputed as it
  // needs.
  std::optional<graph::Layout> fit(const graph::BatchShape& batch, int64_t budget) const;
  // The smallest budget that `fit` accepts.
  int64_t least_bytes(const graph::BatchShape& batch) const;

 private:
  graph::Layout lay_out(const graph::BatchShape& batch, int recomputed, bool small_tiles) const;

  const graph::Graph& graph_;
  graph::Platform platform_;
  Options options_;
  int fewest_recomputed_, most_recomputed_;
  mutable std::map<int, graph::Program> programs_;  // By recomputed blocks.
};

}  // namespace headroom::plan
