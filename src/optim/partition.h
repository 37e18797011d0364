#pragma once

#include "graph/runtime/model_state.h"
#include "graph/runtime/schedule.h"
#include "optim/buckets.h"

namespace headroom::optim {

// Where a run's state lives.
struct StatePlacement {
  // What the ranks of a group divide between them. kWeights divides the gradients and the
  // optimizer's state too.
  enum class Sharded { kNothing, kOptimizer, kWeights };

  Sharded sharded = Sharded::kNothing;
  int group = 1;           // The ranks in a group.
  bool offloaded = false;  // The optimizer's state is in host memory, and read across the bus.
  bool bf16_across_groups = false;  // Gradients are rounded before they are summed over the groups.

  // The weights sharded over all the ranks, if there are several.
  static StatePlacement weights_over(int ranks) {
    return ranks > 1 ? StatePlacement{Sharded::kWeights, ranks} : StatePlacement{};
  }

  bool shards() const { return sharded != Sharded::kNothing; }
  bool shards_weights() const { return sharded == Sharded::kWeights; }
};

// Says which rank holds which of a model's numbers. It holds none itself, and needs no device.
struct Partition {
  // The graph may be null unless the weights are sharded. `backward` is false for inference.
  Partition(const graph::ParameterSet& set, const graph::Graph* graph, StatePlacement where = {},
            int ranks = 1, bool backward = true);

  int ranks() const { return trained.group() * trained.replicas(); }
  const Buckets& buckets_of(int64_t offset) const { return offset < 0 ? frozen : trained; }
  graph::ModelState::Shape shape(DType type, int seat) const;

  // All that a rank holds of each on its device, with the buffers below.
  int64_t weight_bytes(DType type) const {
    return shape(type, 0).weight_bytes() + weight_buffer_bytes(type);
  }
  int64_t gradient_bytes(DType type) const {
    return shape(type, 0).gradient_bytes() + gradient_buffer_bytes(type) + rounded_gradient_bytes();
  }

  // The device bytes of the buffers that weights are gathered in, and of those that gradients are
  // reduced in.
  int64_t weight_buffer_bytes(DType type) const;
  int64_t gradient_buffer_bytes(DType type) const;
  int64_t rounded_gradient_bytes() const;

  const graph::ParameterSet& parameters;
  StatePlacement placement;
  bool trainable;
  std::vector<Span> units;
  Buckets trained, frozen;
  graph::Schedule schedule;  // Empty unless the weights are sharded.
};

}  // namespace headroom::optim
