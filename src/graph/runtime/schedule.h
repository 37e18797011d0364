#pragma once

#include <vector>

#include "graph/ir/span.h"
#include "graph/runtime/program.h"

namespace headroom::graph {

// Cuts the flat buffers into units, in ascending order. A unit is a run of adjacent parameters that
// belong to one block, or to none, and that are all frozen or all trained.
std::vector<Span> units_of(const Graph& graph, const ParameterSet& parameters);

// The order in which a pass over a graph needs the units, when a rank has room for only a few at a
// time. It does not depend on lengths or on recomputation, so ranks that run different programs of
// the graph, or none at all, can follow it together.
class Schedule {
 public:
  // A unit, and where it lies in the buffers of its visit.
  struct Loan {
    int unit;
    int64_t weights_at, gradients_at;
  };

  // A stretch of the pass that needs the same units: one block, or a few small ones.
  struct Visit {
    std::vector<Loan> loans;
    bool is_backward = false;  // The trained units then get gradients.
  };

  Schedule() = default;
  // Each unit takes a multiple of `granule` elements. If `capacity` is not 0, it is weight_size().
  Schedule(const Graph& graph, bool backward, std::span<const Span> units, int64_t granule,
           int64_t capacity = 0);

  const std::vector<Visit>& visits() const { return visits_; }
  // The visit that an instruction belongs to, or 0 if any will do.
  int visit_of(const Program& program, int instruction) const;

  // The elements that a visit's buffers must hold. The weights of an inference graph of the same
  // model fit too.
  int64_t weight_size() const { return weight_size_; }
  int64_t gradient_size() const { return gradient_size_; }

 private:
  std::vector<Visit> visits_;
  std::vector<int> forward_visits_;  // By node.
  int turn_ = 0;                     // The visit in which the backward pass begins.
  int64_t weight_size_ = 0, gradient_size_ = 0;
};

}  // namespace headroom::graph
