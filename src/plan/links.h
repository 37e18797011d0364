#pragma once

#include "formats/schema.h"
#include "optim/partition.h"

namespace headroom::plan {

// The `cluster.*` keys that describe how the ranks are connected.
struct Links {
  enum class Precision { kFp32, kBf16 };

  int node_ranks = 0;
  // Bus bandwidths in GB/s. The defaults describe a 400 Gb/s port for each GPU.
  double node_bandwidth = 0, network_bandwidth = 45;
  double latency_microseconds = 10;  // Of one hop.
  Precision gradient_precision = Precision::kFp32;

  static constexpr int kUsualNodeRanks = 8;

  void declare(Schema& schema);
  // Fills in the values that are 0.
  Links settled(const Card& card, int usual_node_ranks = kUsualNodeRanks) const;
};

// An estimate of the time for which a step's collectives keep a rank from computing. The rank runs
// `passes` equal micro-batches, which take `compute_seconds` in all. The links must be settled.
double exposed_seconds(const optim::Partition& partition, DType type, const Links& links,
                       double compute_seconds, int passes);

}  // namespace headroom::plan
