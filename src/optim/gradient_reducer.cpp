#include "optim/gradient_reducer.h"

#include <numeric>

#include "kernels/optim/optimizer.h"

namespace headroom::optim {

GradientReducer::GradientReducer(const graph::ModelState& state, const Partition& partition,
                                 const comm::Mesh& mesh)
    : state_(state),
      partition_(partition),
      buckets_(partition.trained.all()),
      mesh_(mesh),
      replica_sum_(state.device(), state.type(), partition, *mesh.across) {
  if (!partition.placement.shards_weights())
    unposted_ = unpassed_ = static_cast<int>(buckets_.size());
}

void GradientReducer::pass_to_replicas() {
  if (partition_.trained.replicas() == 1) return;
  mesh_.within->wait();
  for (; unpassed_ > unposted_; --unpassed_) {
    const Buckets::Bucket& bucket = buckets_[unpassed_ - 1];
    replica_sum_.post(state_.gradients(bucket.first + mesh_.group.rank() * bucket.slice),
                      bucket.start, bucket.slice);
  }
}

void GradientReducer::post_next() {
  const Buckets::Bucket& bucket = buckets_[unposted_ - 1];
  // A unit's sums go on to the replicas only when the next unit is complete. They have arrived by
  // then, so the wait for them leaves the device busy.
  if (unpassed_ > unposted_ && graph::index_of_span(partition_.units, bucket.first) !=
                                   graph::index_of_span(partition_.units, bucket.end()))
    pass_to_replicas();
  mesh_.within->reduce_scatter(state_.gradients(bucket.first), bucket.count, wide(state_.type()));
  --unposted_;  // Counted last, so that finish() still posts the bucket if the call above throws.
  if (partition_.placement.group == 1) pass_to_replicas();
}

void GradientReducer::advance(const graph::Program& program, int instruction) {
  if (instruction < program.backward_start() || partition_.placement.shards_weights()) return;
  std::vector<int>& complete_after = complete_after_[&program];
  while (complete_after.size() < buckets_.size())
    complete_after.push_back(
        program.last_use_of_gradients_from(buckets_[complete_after.size()].first));
  while (unposted_ > 0 && complete_after[unposted_ - 1] <= instruction) post_next();
  mesh_.within->poll();
  replica_sum_.poll();
}

double GradientReducer::finish(Optimizer& optimizer) {
  const DType type = wide(state_.type());
  if (!partition_.placement.shards_weights()) {
    state_.clear_stale_gradients();
    while (unposted_ > 0) post_next();
    pass_to_replicas();
    unposted_ = unpassed_ = static_cast<int>(buckets_.size());
  }
  const int64_t tallies = 2 * state_.shape().statistics_size;
  if (tallies > 0) mesh_.within->all_reduce(state_.tallies(0), tallies, type);
  mesh_.within->wait();
  if (tallies > 0) mesh_.across->all_reduce(state_.tallies(0), tallies, type);
  replica_sum_.wait();

  for (const Span& span : optimizer.held())
    state_.device().zero(state_.gradients(span.first), span.count * size_of(type));
  optimizer.measure(*mesh_.within);
  return sum_squares();
}

double GradientReducer::sum_squares() const {
  Device& device = state_.device();
  const auto sum = [&](kernels::SumOfSquares squares) {
    const DType type = wide(state_.type());
    squares.values = state_.own_gradients(0);
    squares.partials = device.queue().scratch;
    device.run(type, squares);
    const auto partials = device.read<double>(squares.partials, type, squares.partial_count());
    return std::accumulate(partials.begin(), partials.end(), 0.0);
  };
  const Buckets& buckets = partition_.trained;
  if (partition_.placement.shards_weights() || buckets.group() == 1) {
    // The share lies in one piece, so the replicas can each take a part of it.
    const Span part = buckets.part(mesh_.seats.rank());
    if (part.count > 0)
      return sum(
          {.slices = 1, .size = part.count, .last_first = part.first, .last_size = part.count});
    device.synchronize();
    return 0;
  }
  const int position = mesh_.group.rank();
  const Buckets::Bucket &first = buckets_.front(), &last = buckets_.back();
  return sum({.slices = static_cast<int>(buckets_.size()),
              .first = position * first.slice,
              .spacing = first.count,
              .size = first.slice,
              .last_first = last.first + position * last.slice,
              .last_size = last.slice}) /
         buckets.replicas();
}

}  // namespace headroom::optim
