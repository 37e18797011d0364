#pragma once

#include <map>

#include "comm/mesh.h"
#include "optim/optimizer.h"
#include "optim/replica_sum.h"

namespace headroom::optim {

// Sums the gradients over the ranks while the last backward pass still runs: first within each
// group, which leaves a rank the sums of its own slices, and then over the groups. Every rank posts
// the same collectives in the same order, whatever it computed and whether or not it failed.
// Sharded weights are reduced visit by visit instead, and only finish() applies to them.
class GradientReducer {
 public:
  GradientReducer(const graph::ModelState& state, const Partition& partition,
                  const comm::Mesh& mesh);

  ReplicaSum& replica_sum() { return replica_sum_; }

  // Posts the buckets that are complete after this instruction of the step's last micro-batch.
  void advance(const graph::Program& program, int instruction);

  // Posts the remaining buckets, waits for all of them, and zeroes the gradient in the optimizer's
  // held spans. Returns this rank's term of the summed gradient's sum of squares. It also has the
  // optimizer measure the gradient, so that the host waits only once for both.
  double finish(Optimizer& optimizer);

 private:
  void post_next();
  void pass_to_replicas();
  double sum_squares() const;

  const graph::ModelState& state_;
  const Partition& partition_;
  const std::vector<Buckets::Bucket>& buckets_;
  const comm::Mesh& mesh_;
  ReplicaSum replica_sum_;
  // Buckets go from the last to the first. These count those that have not yet been posted within
  // the group, and to the replicas.
  int unposted_ = 0, unpassed_ = 0;
  // For each program and bucket, the instruction after which the bucket's gradient is complete.
  std::map<const graph::Program*, std::vector<int>> complete_after_;
};

}  // namespace headroom::optim
