#pragma once

#include <map>

#include "comm/collectives.h"
#include "graph/runtime/model_state.h"
#include "graph/runtime/program.h"
#include "optim/buckets.h"
#include "optim/optimizer.h"

namespace headroom::optim {

// Sums the gradients over the ranks while the last backward pass still runs. Every rank posts the
// same collectives in the same order, whatever it computed and whether or not it failed.
class GradientReducer {
 public:
  // With sharding, each rank gets the sums of its own slices only.
  GradientReducer(const graph::ModelState& state, const comm::World& world,
                  comm::Collectives& collectives, const Buckets& buckets, bool sharded);

  // Posts the buckets that are complete after this instruction of the step's last micro-batch.
  void advance(const graph::Program& program, int instruction);
  // Posts the remaining buckets, waits for all of them, and zeroes the gradient in the optimizer's
  // held spans. Returns the sum of squares of this rank's slices of the summed gradient. It also
  // has the optimizer measure the gradient, so that the host waits only once for both.
  double finish(Optimizer& optimizer);

 private:
  void post_next();

  const graph::ModelState& state_;
  comm::Collectives& collectives_;
  Buckets buckets_;
  std::vector<Span> slices_;
  bool sharded_;

  int unposted_;
  // For each program and bucket, the instruction after which the bucket's gradient is complete.
  std::map<const graph::Program*, std::vector<int>> complete_after_;
};

}  // namespace headroom::optim
