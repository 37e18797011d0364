#include "comm/mpi_collectives.h"

#include <algorithm>
#include <deque>

#include "comm/mpi_calls.h"
#include "kernels/elements.h"

namespace headroom::comm {
namespace {

// Open MPI's non-blocking reductions pass all the data up a tree and down again, which leaves half
// of each link idle. So each slice goes straight to the rank that adds it up, and an all-reduce
// then gathers the sums. For slices smaller than this, the tree's few messages are quicker.
constexpr int64_t kLeastSliceBytes = 32 << 10;

// poll() calls MPI once for each such stretch of time since the last poll, up to a limit.
constexpr double kSecondsForCall = 250e-6, kMostCalls = 64;

// `terms` has a run of `count` numbers from each rank.
template <class Number>
void add_runs(const Number* terms, int ranks, int64_t count, Number* sums) {
  for (int64_t i = 0; i < count; ++i) {
    std::conditional_t<std::is_same_v<Number, double>, double, float> sum = terms[i];
    for (int rank = 1; rank < ranks; ++rank) sum += terms[rank * count + i];
    sums[i] = sum;
  }
}

class MpiCollectives final : public Collectives {
 public:
  explicit MpiCollectives(const World& world)
      : world_(world), for_sums_(world.split(0, world.rank())) {}

  void all_reduce(Pointer data, int64_t count, DType type) override {
    const bool is_small = count * size_of(type) < kLeastSliceBytes * world_.size();
    post({is_small && !is_narrow(type) ? Kind::kSmallAllReduce : Kind::kAllReduce, data, count,
          type});
  }
  void reduce_scatter(Pointer data, int64_t count, DType type) override {
    post({Kind::kReduceScatter, data, count, type});
  }
  void all_gather(Pointer own, Pointer data, int64_t count, DType type) override {
    post({Kind::kAllGather, data, count, type, own});
  }

  // Open MPI has no progress thread: its collectives advance only inside its calls, and by one
  // fragment in each. So a poll that comes after a long op makes more calls.
  void poll() override {
    if (queue_.empty()) return;
    const double calls =
        std::min(std::exchange(since_poll_, {}).seconds() / kSecondsForCall, kMostCalls);
    for (int call = 0; call < calls && !queue_.empty(); ++call) {
      start_more();
      int done = 0;
      MPI_Test(&queue_.front().request, &done, MPI_STATUS_IGNORE);
      if (done != 0) finish_oldest();
    }
  }

  void wait() override {
    while (!queue_.empty()) {
      start_more();
      {
        const heartbeat::Waiting waiting(!world_.is_part());
        MPI_Wait(&queue_.front().request, MPI_STATUS_IGNORE);
      }
      finish_oldest();
    }
  }

 private:
  enum class Kind { kSmallAllReduce, kAllReduce, kReduceScatter, kAllGather };

  struct Operation {
    Kind kind;
    Pointer data;
    int64_t count;
    DType type;
    Pointer own;
    MPI_Request request = MPI_REQUEST_NULL;
    // In bytes, by rank: the slices of the data, and the terms of this rank's slice as they arrive.
    std::vector<int> sizes, starts, term_sizes, term_starts;
    std::vector<std::byte> terms;
  };

  // Only a few operations are under way at once, to bound their temporary memory. The rest are
  // queued, so that the rank can go on computing. Starting one may throw, so that is left to poll()
  // and wait(), and a post either happens whole or not at all.
  void post(Operation operation) {
    queue_.push_back(std::move(operation));
    note_collective(world_);
  }

  void start_more() {
    for (; started_ < std::min<int64_t>(std::ssize(queue_), kMaxPendingMpi); ++started_)
      start(queue_[started_]);
  }

  void cut_into_slices(Operation& operation) const {
    const int ranks = world_.size();
    const auto start_of = [&](int rank) {
      return static_cast<int>(operation.count * rank / ranks * size_of(operation.type));
    };
    const int own = start_of(world_.rank() + 1) - start_of(world_.rank());
    for (std::vector<int>* list : {&operation.sizes, &operation.starts, &operation.term_starts})
      list->resize(ranks);
    operation.term_sizes.assign(ranks, own);
    for (int rank = 0; rank < ranks; ++rank) {
      operation.starts[rank] = start_of(rank);
      operation.sizes[rank] = start_of(rank + 1) - start_of(rank);
      operation.term_starts[rank] = rank * own;
    }
  }

  Pointer own_slice(const Operation& operation) const {
    return operation.data.plus_bytes(operation.starts[world_.rank()]);
  }

  void start(Operation& operation) {
    if (operation.kind == Kind::kSmallAllReduce) {
      MPI_Iallreduce(MPI_IN_PLACE, operation.data.address, static_cast<int>(operation.count),
                     operation.type == DType::kF64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM,
                     handle_of(world_), &operation.request);
      return;
    }
    cut_into_slices(operation);
    if (operation.kind == Kind::kAllGather) return start_gathering(operation, world_);
    operation.terms = std::move(spare_);
    const size_t bytes = size_t{1} * world_.size() * operation.term_sizes.front();
    operation.terms.resize(std::max(operation.terms.size(), bytes));
    MPI_Ialltoallv(operation.data.address, operation.sizes.data(), operation.starts.data(),
                   MPI_BYTE, operation.terms.data(), operation.term_sizes.data(),
                   operation.term_starts.data(), MPI_BYTE, handle_of(world_), &operation.request);
  }

  void start_gathering(Operation& operation, const World& ranks) const {
    const bool is_in_place = operation.own.address == own_slice(operation).address;
    MPI_Iallgatherv(is_in_place ? MPI_IN_PLACE : operation.own.address,
                    operation.sizes[world_.rank()], MPI_BYTE, operation.data.address,
                    operation.sizes.data(), operation.starts.data(), MPI_BYTE, handle_of(ranks),
                    &operation.request);
  }

  void finish_oldest() {
    Operation& oldest = queue_.front();
    if (oldest.kind == Kind::kAllReduce || oldest.kind == Kind::kReduceScatter) {
      with_element(oldest.type, [&]<class Number>(Number) {
        add_runs(Pointer{oldest.terms.data()}.as<Number>(), world_.size(),
                 oldest.term_sizes.front() / size_of(oldest.type), own_slice(oldest).as<Number>());
      });
      spare_ = std::move(oldest.terms);
    }
    if (oldest.kind == Kind::kAllReduce) {
      oldest.kind = Kind::kAllGather;
      oldest.own = own_slice(oldest);
      return start_gathering(oldest, for_sums_);
    }
    queue_.pop_front();
    --started_;
  }

  World world_;
  Stopwatch since_poll_;
  // Ranks reach the second half of an all-reduce at different points among their other operations,
  // so those halves need a communicator of their own.
  World for_sums_;
  std::deque<Operation> queue_;
  int64_t started_ = 0;           // So many at the front of the queue are under way.
  std::vector<std::byte> spare_;  // Kept, because new memory is slow to touch.
};

}  // namespace

std::unique_ptr<Collectives> open_mpi(const World& world) {
  return std::make_unique<MpiCollectives>(world);
}

}  // namespace headroom::comm
