#include "plan/links.h"

#include <cmath>

namespace headroom::plan {
namespace {

constexpr double kBackwardShare = 2.0 / 3;  // Of a pass's time.

// Some ranks, and the slowest link between them.
struct Ring {
  int ranks;
  double gigabytes_per_second, latency_microseconds;

  // A reduce-scatter or an all-gather moves (n - 1) / n of the data over each link, and each
  // message takes log n hops. An all-reduce is one of each.
  double seconds(int64_t bytes, size_t messages) const {
    return static_cast<double>(bytes) * (ranks - 1) / ranks / (1e9 * gigabytes_per_second) +
           static_cast<double>(messages) * 1e-6 * latency_microseconds *
               std::ceil(std::log2(ranks));
  }
};

// The seconds that each transfer of some buckets takes.
struct Transfers {
  double gather = 0, reduce = 0, across = 0;
};

class Network {
 public:
  Network(const optim::Partition& partition, DType type, const Links& links)
      : partition_(partition),
        type_(type),
        group_spans_nodes_(partition.trained.group() > links.node_ranks) {
    // Between nodes, a rank is assumed to use only its own port. NCCL can do better for a ring that
    // passes through every GPU of each node.
    const auto ring = [&](int ranks, int spread) {
      return Ring{ranks,
                  spread <= links.node_ranks ? links.node_bandwidth : links.network_bandwidth,
                  links.latency_microseconds};
    };
    within_ = ring(partition.trained.group(), partition.trained.group());
    across_ = ring(partition.trained.replicas(), partition.ranks());
    all_ = ring(partition.ranks(), partition.ranks());
  }

  bool group_spans_nodes() const { return group_spans_nodes_; }
  double vote_seconds() const { return all_.seconds(0, 2); }

  Transfers transfers_of(std::span<const optim::Buckets::Bucket> buckets) const {
    int64_t slices = 0;
    for (const optim::Buckets::Bucket& bucket : buckets) slices += bucket.slice;
    const int64_t whole = slices * within_.ranks;
    const DType sums = wide(type_);
    const DType sent = partition_.placement.bf16_across_groups ? DType::kBf16 : sums;
    return {within_.seconds(whole * size_of(type_), buckets.size()),
            within_.seconds(whole * size_of(sums), buckets.size()),
            2 * across_.seconds(slices * size_of(sent), buckets.size())};
  }

 private:
  const optim::Partition& partition_;
  DType type_;
  bool group_spans_nodes_;
  Ring within_{}, across_{}, all_{};
};

// The gradients are reduced during the last backward pass, but for the buckets that it completes
// last. The new weights are gathered after the update.
double exposed_with_whole_weights(const Network& network, const optim::Partition& partition,
                                  double pass_seconds) {
  const std::span buckets = partition.trained.all();
  const Transfers all = network.transfers_of(buckets);
  const auto tail_of = [&](int64_t units) {
    const int64_t first = graph::index_of_span(partition.units, 0);
    const int64_t last = std::min(first + units, std::ssize(partition.units)) - 1;
    const int count = graph::index_of_span(buckets, partition.units[last].end() - 1) + 1;
    return network.transfers_of(buckets.first(count));
  };
  // The sums over the replicas run one unit behind those within a group.
  const double tail = tail_of(1).reduce + tail_of(partition.placement.group > 1 ? 2 : 1).across;
  // The links are idle until the first bucket is complete.
  const double beside =
      kBackwardShare * pass_seconds * (1 - 1 / static_cast<double>(buckets.size()));
  return std::max(tail, all.reduce + all.across - beside) + all.gather;
}

// Follows the schedule. A visit lasts until it has computed and the transfers beside it are over.
double exposed_with_sharded_weights(const Network& network, const optim::Partition& partition,
                                    double pass_seconds, int passes) {
  const std::vector<graph::Schedule::Visit>& visits = partition.schedule.visits();
  const int count = static_cast<int>(visits.size());
  std::vector<Transfers> transfers(count + 2);  // Those of visit v are at v + 1.
  std::vector<double> work(count);
  double all_work = 0;
  for (int v = 0; v < count; ++v) {
    // The backward pass takes twice as long as the forward pass, and one visit has both.
    const bool has_forward = v == 0 || !visits[v - 1].is_backward;
    for (const graph::Schedule::Loan& loan : visits[v].loans) {
      const optim::Span unit = partition.units[loan.unit];
      const Transfers own = network.transfers_of(partition.buckets_of(unit.first).within(unit));
      transfers[v + 1].gather += own.gather;
      work[v] += static_cast<double>(unit.count) *
                 ((has_forward ? 1 : 0) + (visits[v].is_backward ? 2 : 0));
      if (!visits[v].is_backward || unit.first < 0) continue;
      transfers[v + 1].reduce += own.reduce;
      transfers[v + 1].across += own.across;
    }
    all_work += work[v];
  }
  // Only the last pass also sums over the replicas. That holds the group's own transfers up if
  // those use the same ports.
  const auto exposed_in_pass = [&](bool is_last) {
    double now = transfers[1].gather, summed = 0;
    for (int v = 0; v < count + 2; ++v) {
      const double across = is_last && v >= 2 ? transfers[v - 1].across : 0;
      summed = std::max(summed, now) + across;
      const double beside = transfers[v].reduce + (v < count ? transfers[v + 2].gather : 0) +
                            (network.group_spans_nodes() ? across : 0);
      now += std::max(v < count ? pass_seconds * work[v] / all_work : 0, beside);
    }
    return std::max(now, summed) - pass_seconds;
  };
  return (passes - 1) * exposed_in_pass(false) + exposed_in_pass(true);
}

}  // namespace

void Links::declare(Schema& schema) {
  schema.add("cluster.node_ranks", node_ranks, {0, 1e6},
             "Ranks on a node, for choosing groups; 0 is as launched, or 8 for `plan`");
  schema.add("cluster.node_bandwidth", node_bandwidth, {0, 1e6},
             "Bus GB/s within a node, likewise; 0 is what is usual for the card");
  schema.add("cluster.network_bandwidth", network_bandwidth, {1e-3, 1e6},
             "Bus GB/s between nodes for each rank, when all ranks send at once");
  schema.add_choice(
      "cluster.gradient_precision", gradient_precision, {"fp32", "bf16"},
      "In which the groups' gradients are summed; bf16 halves that traffic, and rounds them");
}

Links Links::settled(const Card& card, int usual_node_ranks) const {
  Links links = *this;
  if (node_ranks == 0) links.node_ranks = usual_node_ranks;
  if (node_bandwidth == 0) links.node_bandwidth = card.peer_gigabytes_per_second;
  return links;
}

double exposed_seconds(const optim::Partition& partition, DType type, const Links& links,
                       double compute_seconds, int passes) {
  const Network network(partition, type, links);
  const double pass_seconds = compute_seconds / passes;
  return network.vote_seconds() +
         (partition.placement.shards_weights()
              ? exposed_with_sharded_weights(network, partition, pass_seconds, passes)
              : exposed_with_whole_weights(network, partition, pass_seconds));
}

}  // namespace headroom::plan
