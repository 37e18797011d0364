#include "optim/partition.h"

#include "base/units.h"

namespace headroom::optim {
namespace {

// The last bucket's transfer cannot overlap the backward pass, so there should be several.
constexpr int kFewestBuckets = 8;

Buckets cut(const Partition& partition, int ranks, bool frozen) {
  const int group = partition.placement.group;
  if (partition.placement.shards_weights()) {
    std::vector<Span> units = partition.units;
    std::erase_if(units, [&](const Span& unit) { return (unit.first < 0) != frozen; });
    return {units, group, ranks / group};
  }
  const graph::ParameterSet& set = partition.parameters;
  if (frozen) return {std::vector<Span>{{-set.frozen_size(), set.frozen_size()}}, 1, ranks};
  // Collectives work in place on whole buffers, so the padding must be a part of those.
  return {std::vector<Span>{{0, round_up(set.flat_size(), Buckets::granule(group))}}, group,
          ranks / group, kFewestBuckets};
}

}  // namespace

Partition::Partition(const graph::ParameterSet& set, const graph::Graph* graph,
                     StatePlacement where, int ranks, bool backward)
    : parameters(set),
      placement(where),
      trainable(backward),
      units(graph != nullptr ? graph::units_of(*graph, set) : std::vector<Span>()),
      trained(cut(*this, ranks, false)),
      frozen(cut(*this, ranks, true)) {
  if (placement.shards_weights() && graph != nullptr)
    schedule = {*graph, backward, units, Buckets::granule(placement.group)};
}

graph::ModelState::Shape Partition::shape(DType type, int seat) const {
  graph::ModelState::Shape made(parameters, type, trainable, trained.share() * placement.group);
  if (!placement.shards_weights()) return made;
  made.flat_size = trained.share();
  made.frozen_size = frozen.share();
  std::vector<Slice>& slices = made.slices.emplace(frozen.slices(seat));
  for (Slice& slice : slices) slice.start -= frozen.share();
  std::ranges::copy(trained.slices(seat), std::back_inserter(slices));
  return made;
}

// One visit computes while the next one's weights arrive, and the last one's gradients leave.
int64_t Partition::weight_buffer_bytes(DType type) const {
  return 2 * schedule.weight_size() * size_of(type);
}

int64_t Partition::gradient_buffer_bytes(DType type) const {
  return 2 * schedule.gradient_size() * size_of(wide(type));
}

int64_t Partition::rounded_gradient_bytes() const {
  const bool is_needed = placement.bf16_across_groups && trained.replicas() > 1;
  return is_needed ? trained.share() * size_of(DType::kBf16) : 0;
}

}  // namespace headroom::optim
