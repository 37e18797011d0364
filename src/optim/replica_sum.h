#pragma once

#include "comm/collectives.h"
#include "optim/partition.h"

namespace headroom::optim {

// Adds up the groups' gradients. Each rank sums its own share with its replicas, so a group's
// gradient crosses the network only once, spread over all of its ranks' links.
class ReplicaSum {
 public:
  ReplicaSum(Device& device, DType type, const Partition& partition, comm::Collectives& across);

  int64_t bytes() const { return rounded_.bytes(); }

  // Starts on `count` elements at `gradient`, which lie from `place` on in the rank's share. If it
  // throws, it has posted nothing.
  void post(Pointer gradient, int64_t place, int64_t count);
  void poll() { across_.poll(); }
  void wait();

 private:
  struct Rounded {
    Pointer gradient, copy;
    int64_t count;
  };

  Device& device_;
  DType type_;
  comm::Collectives& across_;
  Memory rounded_;  // Empty unless the gradients travel in bf16.
  std::vector<Rounded> pending_;
};

}  // namespace headroom::optim
