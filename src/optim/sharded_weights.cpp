#include "optim/sharded_weights.h"

#include "base/error.h"
#include "base/outcome.h"
#include "kernels/nn/copy.h"

namespace headroom::optim {

using Loan = graph::Schedule::Loan;

ShardedWeights::ShardedWeights(graph::ModelState& state, const Partition& partition,
                               const comm::Mesh& mesh, ReplicaSum* replica_sum)
    : state_(state),
      partition_(partition),
      mesh_(mesh),
      replica_sum_(replica_sum),
      weights_(state.device().allocate(partition.weight_buffer_bytes(state.type()))),
      gradients_(state.device().allocate(partition.gradient_buffer_bytes(state.type()))),
      own_walk_(walk_of(partition.schedule)) {
  state.device().zero(weights_.data(), weights_.bytes());
  state.device().zero(gradients_.data(), gradients_.bytes());
  state.borrow_from(this);
}

// When visit v begins, the host waits for what it posted when visit v - 1 began. The device has all
// the work of visit v - 1 by then, so the wait leaves it busy.
ShardedWeights::Walk ShardedWeights::walk_of(graph::Schedule schedule) const {
  using enum Move::Kind;
  Walk walk{std::move(schedule)};
  const std::vector<graph::Schedule::Visit>& visits = walk.schedule.visits();
  const int count = static_cast<int>(visits.size());
  std::vector<int> last_visits(partition_.units.size());  // By unit.
  for (int visit = 0; visit < count; ++visit) {
    for (const Loan& loan : visits[visit].loans) last_visits[loan.unit] = visit;
  }

  const auto add = [&](Move::Kind kind, int visit) {
    if (visit < 0 || visit >= count || (kind != kGather && !visits[visit].is_backward)) return;
    if (kind == kSettle) return walk.moves.push_back({kind, visit});
    for (const Loan& loan : visits[visit].loans) {
      const Span unit = partition_.units[loan.unit];
      if (kind != kGather && unit.first < 0) continue;
      if (kind == kSumReplicas && (replica_sum_ == nullptr || last_visits[loan.unit] != visit))
        continue;
      if (kind == kClear) {
        walk.moves.push_back({kind, visit, loan});
        continue;
      }
      for (const Buckets::Bucket& bucket : partition_.buckets_of(unit.first).within(unit))
        walk.moves.push_back({kind, visit, loan, &bucket,
                              kind == kGather || kind == kReduce ? walk.collectives++ : -1});
    }
  };
  add(kGather, 0);
  for (int visit = 0; visit < count + 2; ++visit) {
    add(kSettle, visit - 1);
    walk.moves.push_back({kWait});
    add(kGather, visit + 1);
    add(kReduce, visit - 1);
    add(kKeep, visit - 2);
    add(kSumReplicas, visit - 2);
    add(kClear, visit);
    walk.moves_before.push_back(std::ssize(walk.moves));
  }
  return walk;
}

void ShardedWeights::infer_with(const graph::Graph& graph) {
  inference_walk_ =
      walk_of({graph, false, partition_.units, Buckets::granule(partition_.placement.group),
               partition_.schedule.weight_size()});
  walk_ = &inference_walk_;
}

// Returns false if no rank of the group has a pass to run.
bool ShardedWeights::begin_round(int passes) {
  const int64_t most = mesh_.group.largest(passes);
  is_in_round_ = most > 0;
  is_last_round_ = most == 1;
  computes_ = passes > 0;
  next_move_ = visit_ = 0;
  return is_in_round_;
}

void ShardedWeights::prepare(const graph::Program& program, int instruction) {
  if (instruction == 0) {
    walk_idly();
    begin_round(passes_left_);
  }
  const int visit = std::max(visit_, walk_->schedule.visit_of(program, instruction));
  advance_to(walk_->moves_before[visit]);
  visit_ = visit;
  mesh_.within->poll();
  if (replica_sum_ != nullptr) replica_sum_->poll();
}

void ShardedWeights::advance_to(int64_t moves) {
  if (breakdown_) std::rethrow_exception(breakdown_);
  try {
    for (; next_move_ < moves; ++next_move_) make(walk_->moves[next_move_]);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error&) {
    breakdown_ = std::current_exception();
    throw;
  }
}

// The other ranks need this one's part in the rest of the round, so there is no way round a
// failure.
void ShardedWeights::insist(const std::function<void()>& work) {
  constexpr int kTries = 3;
  for (int tries = 1;; ++tries) {
    try {
      return work();
    } catch (const OutOfMemory& error) {
      if (tries < kTries) {
        shortages_.emplace_back(error.what());
        continue;
      }
      breakdown_ = std::make_exception_ptr(HostError(
          ExitStatus::kFault, fmt::format("{}, each time that this rank tried to exchange "
                                          "weights. See what else uses its memory.",
                                          error.what())));
      std::rethrow_exception(breakdown_);
    }
  }
}

void ShardedWeights::walk_idly() {
  computes_ = false;
  while (is_in_round_ && next_move_ < std::ssize(walk_->moves))
    insist([&] { advance_to(next_move_ + 1); });
  is_in_round_ = false;
}

std::vector<std::string> ShardedWeights::finish() {
  if (breakdown_) std::rethrow_exception(breakdown_);
  walk_idly();
  while (!is_last_round_ && begin_round(0)) walk_idly();
  // The other groups expect this one's gradients, even if it has had no last round.
  if (!std::exchange(is_last_round_, true)) {
    for (const Move& move : walk_->moves) {
      if (move.kind == Move::Kind::kSumReplicas) insist([&] { make(move); });
    }
  }
  is_last_round_ = false;
  passes_left_ = kUnknownPasses;
  walk_ = &own_walk_;
  return std::exchange(shortages_, {});
}

void ShardedWeights::make(const Move& move) {
  Device& device = state_.device();
  const DType type = state_.type(), sums = wide(type);
  const int group = partition_.placement.group;
  const Span unit = partition_.units[move.loan.unit];
  const Buckets::Bucket* bucket = move.bucket;
  if (move.collective >= 0 && before_collective)
    before_collective(move.collective, move.collective + 1 == walk_->collectives);
  switch (move.kind) {
    case Move::Kind::kGather: {
      const int64_t place = bucket->start - (unit.first < 0 ? partition_.frozen.share() : 0);
      return mesh_.within->all_gather(state_.own_weights(place),
                                      weights_of(move.visit, move.loan, bucket->first),
                                      bucket->slice * group, type);
    }
    case Move::Kind::kWait: return mesh_.within->wait();
    case Move::Kind::kClear: {
      const Pointer first = gradients_of(move.visit, move.loan, unit.first);
      const int64_t padded = round_up(unit.count, Buckets::granule(group));
      const int64_t skipped = computes_ ? unit.count : 0;
      if (computes_) state_.clear_gradients(unit, first);
      if (padded > skipped)
        device.zero(first.plus(skipped, sums), (padded - skipped) * size_of(sums));
      return;
    }
    case Move::Kind::kSettle:
      if (!computes_) return;
      visit_ = move.visit;  // It is behind if that visit had no instruction.
      device.finish_sums();
      return state_.clear_stale_gradients();
    case Move::Kind::kReduce:
      return mesh_.within->reduce_scatter(gradients_of(move.visit, move.loan, bucket->first),
                                          bucket->slice * group, sums);
    case Move::Kind::kKeep: {
      const int64_t own = bucket->first + mesh_.group.rank() * bucket->slice;
      return device.run(sums,
                        kernels::Copy{gradients_of(move.visit, move.loan, own),
                                      state_.own_gradients(bucket->start), bucket->slice, true});
    }
    case Move::Kind::kSumReplicas:
      if (!is_last_round_) return;
      return replica_sum_->post(state_.own_gradients(bucket->start), bucket->start, bucket->slice);
  }
}

Pointer ShardedWeights::weights_of(int visit, const Loan& loan, int64_t offset) const {
  return weights_.data()
      .plus_bytes(visit % 2 * weights_.bytes() / 2)
      .plus(loan.weights_at + offset - partition_.units[loan.unit].first, state_.type());
}

Pointer ShardedWeights::gradients_of(int visit, const Loan& loan, int64_t offset) const {
  return gradients_.data()
      .plus_bytes(visit % 2 * gradients_.bytes() / 2)
      .plus(loan.gradients_at + offset - partition_.units[loan.unit].first, wide(state_.type()));
}

const Loan& ShardedWeights::loan_of(int64_t offset) const {
  const std::vector<Loan>& loans = walk_->schedule.visits()[visit_].loans;
  const auto found =
      std::ranges::find(loans, graph::index_of_span(partition_.units, offset), &Loan::unit);
  if (found == loans.end())
    throw std::logic_error("an op uses a parameter that it did not declare");
  return *found;
}

Pointer ShardedWeights::weights(int64_t offset) const {
  return weights_of(visit_, loan_of(offset), offset);
}

Pointer ShardedWeights::gradients(int64_t offset) const {
  return gradients_of(visit_, loan_of(offset), offset);
}

}  // namespace headroom::optim
