#pragma once

#include <map>
#include <optional>

#include "formats/schema.h"
#include "graph/runtime/layout.h"

namespace headroom::plan {

// Lays out a graph's memory for a micro-batch, trading speed for size where a budget demands it.
class Planner {
 public:
  struct Options {
    bool backward = true;
    Switch recompute = Switch::kAuto;
    int64_t guard_bytes = 0;
  };

  Planner(const graph::Graph& graph, graph::Platform platform, Options options);

  const graph::Platform& platform() const { return platform_; }
  const graph::Graph& graph() const { return graph_; }
  int views() const { return graph_.views(); }

  graph::Layout fastest(const graph::BatchShape& batch) const;
  // With this many blocks recomputed, or as near to that as the options allow.
  graph::Layout recomputing(const graph::BatchShape& batch, int blocks) const;
  int most_recomputed() const { return most_recomputed_; }

  // Returns the fastest layout within `budget` bytes, if there is one. It tries smaller tiles
  // first, and then recomputes as few blocks as it can.
  std::optional<graph::Layout> fit(const graph::BatchShape& batch, int64_t budget) const;
  // The smallest budget that `fit` accepts.
  int64_t least_bytes(const graph::BatchShape& batch) const;

 private:
  graph::Layout lay_out(const graph::BatchShape& batch, int recomputed, bool small_tiles) const;

  std::optional<graph::Layout> with_fewest_recomputed(const graph::BatchShape& batch,
                                                      int64_t budget, bool small_tiles) const;

  const graph::Graph& graph_;
  graph::Platform platform_;
  Options options_;
  int fewest_recomputed_, most_recomputed_;
  mutable std::map<int, graph::Program> programs_;  // Keyed by the number of recomputed blocks.
};

}  // namespace headroom::plan
