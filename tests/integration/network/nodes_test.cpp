// Ranks on imitated nodes, which can reach each other only over TCP.

#include <future>

#include "tests/support/program/job.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::SizeIs;

class Nodes : public Program {
 protected:
  void SetUp() override {
    Program::SetUp();
    if (on_nodes(1, 1, {"--version"}).status == 77)
      GTEST_SKIP() << "this user cannot make network namespaces";
  }

  static Finished on_nodes(int nodes, int ranks_each, const Words& arguments,
                           const Words& variables = {}) {
    return execute(Words{"env", std::string("MPIRUN=") + MPIRUN} + variables +
                   Words{(source_folder() / "tests/integration/network/on-nodes").string(),
                         std::to_string(nodes), std::to_string(ranks_each), PROGRAM} +
                   arguments);
  }
};

TEST_F(Nodes, TrainAsOneRankDoesInGroupsOfANode) {
  const std::vector<Json> expected = train(0, "alone");
  for (const std::string sharding : {"off", "auto", "weights"}) {
    const Finished finished =
        on_nodes(2, 2,
                 training(sharding) +
                     Words{"memory.sharding=" + sharding, "cluster.network_bandwidth=0.01"});
    ASSERT_EQ(finished.status, 0) << finished.log;
    EXPECT_EQ(finished.mentions("2 groups of 2 ranks"), sharding == "off" ? 0 : 1) << finished.log;
    expect_same_training(records(sharding + "/metrics.jsonl"), expected);
  }
  EXPECT_THAT(contents_of(at("off/ranks.json")), AllOf(HasSubstr("node1"), HasSubstr("node2")));
}

// With ranks dealt out node by node, ranks 0 and 2 are on one node, and so must be one group.
TEST_F(Nodes, GroupsAreNodesHoweverTheRanksAreMapped) {
  const Words command =
      training("run") + Words{"memory.sharding=weights", "train.freeze=[encoder.layers.0]"};
  ASSERT_EQ(on_nodes(2, 2, command + Words{"train.stop_after=7"}).status, 75);
  const Words mapping = {"OMPI_MCA_rmaps_base_mapping_policy=node",
                         "PRTE_MCA_rmaps_default_mapping_policy=node"};
  ASSERT_EQ(on_nodes(2, 2, command + Words{"train.stop_after=14"}, mapping).status, 75);
  const Json ranks = Json::parse(contents_of(at("run/ranks.json")))["ranks"];
  ASSERT_EQ(ranks[0]["host"], ranks[2]["host"]);
  // Rank 2 is then second in the first group, and saves what rank 1 does under the usual mapping.
  EXPECT_EQ(fs::file_size(folder / "run/checkpoints/step-14/rank-2.safetensors") / 1024,
            fs::file_size(folder / "run/checkpoints/step-7/rank-1.safetensors") / 1024);
  expect_same_training(train(3, "run", {"train.freeze=[encoder.layers.0]"}),
                       train(0, "alone", {"train.freeze=[encoder.layers.0]"}));
}

class CutLink : public Nodes, public testing::WithParamInterface<std::string> {};

TEST_P(CutLink, EndsTheJobWhichThenGoesOn) {
  const Words command =
      training("run") + Words{"memory.sharding=" + GetParam(), "train.steps=100000",
                              "cluster.timeout_seconds=5", "checkpoint.every_steps=2"};
  std::future<Finished> job = std::async(
      std::launch::async, [&] { return on_nodes(2, 2, command, {"CUT_WHEN=" + at("cut")}); });
  ASSERT_TRUE(eventually([&] { return steps_of("run") > 6; }));
  folder.write("cut", "");
  const Finished finished = job.get();
  EXPECT_EQ(finished.status, 76) << finished.log;
  EXPECT_THAT(finished.log, AllOf(HasSubstr("a link has failed"), HasSubstr("btl_tcp_if_include")));
  fmt::print("{}", finished.log.substr(finished.log.find("all ranks wait")));
  const std::vector<Json> incidents = records("run/incidents.jsonl");
  ASSERT_THAT(incidents, SizeIs(1));
  EXPECT_EQ(incidents[0]["kind"], "hang");

  const Finished resumed =
      on_nodes(2, 2, command + Words{fmt::format("train.stop_after={}", steps_of("run") + 1)});
  EXPECT_EQ(resumed.status, 75) << resumed.log;
  EXPECT_THAT(resumed.log, HasSubstr("resuming"));
}

INSTANTIATE_TEST_SUITE_P(Nodes, CutLink, testing::Values("off", "weights"),
                         [](const testing::TestParamInfo<std::string>& each) {
                           return each.param;
                         });

}  // namespace
}  // namespace headroom::test
