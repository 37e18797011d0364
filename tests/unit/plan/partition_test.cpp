#include "optim/partition.h"

#include <gtest/gtest.h>

#include <random>

#include "plan/links.h"
#include "train/setup/learner.h"

namespace headroom::optim {
namespace {

// Every element has one holder in each group and one keeper in the job, at places that do not
// clash.
TEST(Buckets, SlicesAndPartsCoverEveryElementOnce) {
  for (int trial = 0; trial < 100; ++trial) {
    std::mt19937 random(trial);
    const int group = 1 + random() % 5, replicas = 1 + random() % 4;
    std::vector<Span> units;
    int64_t size = 0;
    for (int count = 1 + random() % 4; count > 0; --count)
      size = units.emplace_back(Span{size, 128 * int64_t(1 + random() % 30)}).end();
    const Buckets buckets(units, group, replicas, 1 + random() % 3);

    std::vector<int> holders(size), keepers(size);
    for (int seat = 0; seat < group * replicas; ++seat) {
      const std::vector<Slice> held = buckets.slices(seat);
      int64_t used = 0;
      for (const Slice& slice : held) {
        ASSERT_GE(slice.start, used);
        used = slice.start + slice.count;
        for (int64_t i = slice.first; i < slice.end(); ++i) ++holders.at(i);
      }
      ASSERT_LE(used, buckets.share());
      for (const Slice& kept : buckets.slices_of_part(seat)) {
        ASSERT_EQ(graph::place_of(held, kept.first), kept.start);
        for (int64_t i = kept.first; i < kept.end(); ++i) {
          ++keepers.at(i);
          const Buckets::Keeper keeper = buckets.keeper_of(i);
          ASSERT_TRUE(keeper.seat == seat && keeper.count > 0 && i + keeper.count <= kept.end());
        }
      }
    }
    ASSERT_EQ(holders, std::vector(size, replicas));
    ASSERT_EQ(keepers, std::vector(size, 1));
    for (const Span& unit : units) {
      ASSERT_EQ(buckets.within(unit).front().first, unit.first);
      ASSERT_EQ(buckets.within(unit).back().end(), unit.end());
    }
  }
}

class Deep : public testing::Test {
 protected:
  static train::Config config() {
    return train::Recipe(
               {}, {"model.encoder.blocks=12", "model.encoder.width=512",
                    "model.encoder.feed_forward=2048", "model.head=ctc", "model.vocabulary=32"})
        .config();
  }

  const train::TrainingGraph model{config(), {DeviceKind::kCuda, DType::kBf16}};
  const Partition sharded = model.partition({StatePlacement::Sharded::kWeights, 4}, 8);
};

TEST_F(Deep, EveryProgramFindsItsParametersInTheSameSchedule) {
  const graph::Graph& graph = model.network->graph();
  for (const int recomputed : {0, 5, graph.blocks()}) {
    const graph::Program program(graph, {true, recomputed});
    int visit = 0;
    for (int index = 0; index < std::ssize(program.instructions()); ++index) {
      const graph::Instruction& instruction = program.instructions()[index];
      if (instruction.node < 0) continue;
      ASSERT_GE(sharded.schedule.visit_of(program, index), visit);
      visit = sharded.schedule.visit_of(program, index);
      const graph::Schedule::Visit& now = sharded.schedule.visits().at(visit);
      ASSERT_TRUE(now.is_backward || index < program.backward_start());
      for (const graph::Parameter& parameter : graph.nodes()[instruction.node].parameters) {
        ASSERT_EQ(
            std::ranges::count(now.loans, graph::index_of_span(sharded.units, parameter.offset),
                               &graph::Schedule::Loan::unit),
            1);
      }
    }
  }
  EXPECT_LT(sharded.schedule.weight_size(), model.model->parameters.count() / 10);
}

TEST_F(Deep, TransfersHideBehindEnoughWorkAndAddUpWithoutAny) {
  const plan::Links links{
      .node_ranks = 4, .node_bandwidth = 10, .network_bandwidth = 1, .latency_microseconds = 0};
  const double gigabytes = 4e-9 * static_cast<double>(model.model->parameters.count());
  const auto exposed = [&](const Partition& partition, double compute, int passes) {
    return plan::exposed_seconds(partition, DType::kBf16, links, compute, passes);
  };
  const Partition whole = model.partition({}, 8);
  const double overlapped = 1 - 1 / static_cast<double>(whole.trained.all().size());
  EXPECT_NEAR(exposed(whole, 0, 1), 2 * gigabytes * 7 / 8, 0.01);
  EXPECT_NEAR(exposed(whole, 0.3, 1), exposed(whole, 0, 1) - 0.2 * overlapped, 1e-9);
  EXPECT_NEAR(exposed(whole, 0.3, 2), exposed(whole, 0, 1) - 0.1 * overlapped, 1e-9);
  // Each further pass gathers the weights twice and reduces the gradients once, within the node.
  EXPECT_NEAR((exposed(sharded, 0, 2) - exposed(sharded, 0, 1)) / (2 * gigabytes * 3 / 4 / 10), 1,
              0.03);
  EXPECT_LT(exposed(sharded, 10, 1), exposed(sharded, 0, 1) / 5);
}

}  // namespace
}  // namespace headroom::optim
