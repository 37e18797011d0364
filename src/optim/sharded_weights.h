#pragma once

#include <exception>
#include <functional>

#include "comm/mesh.h"
#include "optim/replica_sum.h"

namespace headroom::optim {

// Lends an execution the weights of one visit at a time, gathered from the ranks of the group, and
// returns each visit's gradients to their owners.
//
// Every rank of a group must post the same collectives in the same order, although each has its own
// micro-batches and may fail in any of them. So the group works in rounds. Before each round it
// agrees whether any rank has a pass to run. Then all of them walk through one list of moves, and a
// rank that has no pass, or whose pass has failed, does so without computing.
class ShardedWeights final : public graph::Lender {
 public:
  // Becomes the state's lender. The replica sum is null if no gradient is to leave the group.
  ShardedWeights(graph::ModelState& state, const Partition& partition, const comm::Mesh& mesh,
                 ReplicaSum* replica_sum = nullptr);
  ~ShardedWeights() override { state_.borrow_from(nullptr); }
  ShardedWeights(const ShardedWeights&) = delete;
  ShardedWeights& operator=(const ShardedWeights&) = delete;

  int64_t bytes() const { return weights_.bytes() + gradients_.bytes(); }

  // The passes up to the next finish() are over this graph, and have no backward part. Otherwise
  // they are over the partition's graph.
  void infer_with(const graph::Graph& graph);
  // Says how many passes this rank has left, counting the next. If the group's last round is known
  // in advance, its gradients go on to the replicas while it still computes.
  void expect(int passes) { passes_left_ = passes; }

  // Every rank of the group must call this after its last pass, also if it had none or one failed.
  // It walks the rounds that the others still need. Returns the message of each failed allocation
  // that it met, and got over by trying again.
  std::vector<std::string> finish();

  // For drills. It is called with the number of each of a round's collectives, before it is posted.
  std::function<void(int collective, bool is_last)> before_collective;

  void prepare(const graph::Program& program, int instruction) override;
  void end_pass() override { advance_to(std::ssize(walk_->moves)); }
  Pointer weights(int64_t offset) const override;
  Pointer gradients(int64_t offset) const override;

 private:
  // One step of a round. A move that throws has not happened, so it can be made again.
  struct Move {
    enum class Kind { kGather, kWait, kClear, kSettle, kReduce, kKeep, kSumReplicas };

    Kind kind;
    int visit = 0;
    graph::Schedule::Loan loan{};
    const Buckets::Bucket* bucket = nullptr;
    int collective = -1;  // Its number, if it is one within the group.
  };

  struct Walk {
    graph::Schedule schedule;
    std::vector<Move> moves;
    int collectives = 0;
    std::vector<int64_t> moves_before;  // For each visit, how many must be made before it computes.
  };

  static constexpr int kUnknownPasses = 2;

  Walk walk_of(graph::Schedule schedule) const;
  bool begin_round(int passes);
  void advance_to(int64_t moves);
  void walk_idly();
  void insist(const std::function<void()>& work);
  void make(const Move& move);
  Pointer weights_of(int visit, const graph::Schedule::Loan& loan, int64_t offset) const;
  Pointer gradients_of(int visit, const graph::Schedule::Loan& loan, int64_t offset) const;
  const graph::Schedule::Loan& loan_of(int64_t offset) const;

  graph::ModelState& state_;
  const Partition& partition_;
  const comm::Mesh& mesh_;
  ReplicaSum* replica_sum_;
  Memory weights_, gradients_;  // Each has two halves, which the visits use in turn.
  Walk own_walk_, inference_walk_;
  const Walk* walk_ = &own_walk_;

  int passes_left_ = kUnknownPasses;
  bool is_in_round_ = false, is_last_round_ = false, computes_ = false;
  int64_t next_move_ = 0;
  int visit_ = 0;
  std::vector<std::string> shortages_;
  std::exception_ptr breakdown_;  // After this error, the rank can post nothing more.
};

}  // namespace headroom::optim
