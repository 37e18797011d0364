#include "optim/gradient_reducer.h"

#include <numeric>

#include "kernels/optim/optimizer.h"

namespace headroom::optim {

using kernels::SumOfSquares;

GradientReducer::GradientReducer(const graph::ModelState& state, const comm::World& world,
                                 comm::Collectives& collectives, const Buckets& buckets,
                                 bool sharded)
    : state_(state),
      collectives_(collectives),
      buckets_(buckets),
      slices_(buckets.slices(world.rank())),
      sharded_(sharded),

      unposted_(buckets.count()) {}

void GradientReducer::post_next() {
  const Span bucket = buckets_.bucket(unposted_ - 1);
  if (sharded_) {
    collectives_.reduce_scatter(state_.gradients(bucket.first), bucket.count, wide(state_.type()));
  } else {
    collectives_.all_reduce(state_.gradients(bucket.first), bucket.count, wide(state_.type()));
  }
  --unposted_;  // Counted last, so that finish() still posts the bucket if the call above throws.
}

void GradientReducer::advance(const graph::Program& program, int instruction) {
  if (instruction < program.backward_start()) return;
  std::vector<int>& complete_after = complete_after_[&program];
  while (std::ssize(complete_after) < buckets_.count()) {
    const Span bucket = buckets_.bucket(static_cast<int>(complete_after.size()));
    complete_after.push_back(program.last_use_of_gradients_from(bucket.first));
  }
  while (unposted_ > 0 && complete_after[unposted_ - 1] <= instruction) post_next();
  collectives_.poll();
}

double GradientReducer::finish(Optimizer& optimizer) {
  const DType type = wide(state_.type());
  state_.clear_stale_gradients();
  while (unposted_ > 0) post_next();
  unposted_ = buckets_.count();
  if (const int64_t statistics = state_.shape().statistics_size; statistics > 0) {
    collectives_.all_reduce(state_.tallies(0), 2 * statistics, type);
  }
  collectives_.wait();

  Device& device = state_.device();
  for (const Span& span : optimizer.held())
    device.zero(state_.gradients(span.first), span.count * size_of(type));
  optimizer.measure(collectives_);
  const Span first = slices_.front(), last = slices_.back();
  const SumOfSquares squares{
      state_.gradients(0), buckets_.count(), first.first, buckets_.bucket(0).count,
      first.count,         last.first,       last.count,  device.queue().scratch};
  device.run(type, squares);
  const auto partials = device.read<double>(squares.partials, type, squares.partial_count());
  return std::accumulate(partials.begin(), partials.end(), 0.0);
}

}  // namespace headroom::optim
