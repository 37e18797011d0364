// What must not grow with the number of ranks.

#include <sstream>

#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

struct Resume {
  int saved_on, resumed_on;
  std::string sharding;
};

std::ostream& operator<<(std::ostream& out, const Resume& resume) {
  return out << resume.saved_on << " to " << resume.resumed_on << " ranks, " << resume.sharding;
}

class ManyRanks : public Program, public testing::WithParamInterface<Resume> {};

TEST_P(ManyRanks, ARankOpensFewFilesToResume) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer must be the first library that is loaded";
  const auto& [saved_on, resumed_on, sharding] = GetParam();
  const Words keys = {"train.steps=4", "batch.groups=12"};
  const Words command = training("run") + keys + Words{"memory.sharding=" + sharding};
  ASSERT_EQ(run(saved_on, command + Words{"train.stop_after=2"}).status, 75);
  const Finished resumed = execute(launcher(resumed_on) +
                                   Words{"env", std::string("LD_PRELOAD=") + CLUSTER_FAULTS,
                                         "LIST_OPENS=" + at("opens"), PROGRAM} +
                                   command);
  ASSERT_EQ(resumed.status, 0) << resumed.log;
  expect_same_training(records("run/metrics.jsonl"), train(0, "alone", keys));

  int most = 0, of_tensors = 0;
  for (int rank = 0; rank < resumed_on; ++rank) {
    std::istringstream lines(contents_of(at(fmt::format("opens-{}", rank))));
    int opens = 0;
    for (std::string path; std::getline(lines, path);) {
      if (path.find("/step-2/") == std::string::npos) continue;
      ++opens;
      of_tensors += path.ends_with(".safetensors") ? 1 : 0;
    }
    most = std::max(most, opens);
  }
  fmt::print("a rank opens at most {} files\n", most);
  EXPECT_LE(most, 10);
  EXPECT_EQ(of_tensors, std::max(saved_on, resumed_on));
}

INSTANTIATE_TEST_SUITE_P(Resume, ManyRanks,
                         testing::Values(Resume{2, 2, "off"}, Resume{12, 12, "off"},
                                         Resume{12, 2, "weights"}, Resume{2, 12, "on"}));

TEST_F(ManyRanks, SixtyFourTrainSaveAndResume) {
  const Words keys = {"train.steps=4", "batch.seconds=48", "batch.groups=32"};
  const Words command = Words{PROGRAM} + training("run") + keys + Words{"memory.sharding=weights"};
  const Finished stopped =
      execute(launcher(64) + command + Words{"train.stop_after=2", "cluster.node_ranks=8"}, 280);
  ASSERT_EQ(stopped.status, 75) << stopped.log;
  EXPECT_THAT(stopped.log, HasSubstr("8 groups of 8 ranks"));
  // In one group of 64, most ranks have no slice of so small a model.
  const Finished resumed = execute(launcher(64) + command, 280);
  ASSERT_EQ(resumed.status, 0) << resumed.log;
  expect_same_training(records("run/metrics.jsonl"), train(0, "alone", keys));
  EXPECT_EQ(run(0, {"eval", at("run"), at("valid.jsonl")}).status, 0);
}

TEST_F(ManyRanks, AFileThatRepeatsAnothersIsDamage) {
  const Words keys = {"train.steps=6", "checkpoint.every_steps=2"};
  ASSERT_EQ(run(3, training("run") + keys + Words{"train.stop_after=4"}).status, 75);
  const fs::path newest = folder / "run/checkpoints/step-4";
  fs::copy_file(newest / "rank-1.safetensors", newest / "rank-2.safetensors",
                fs::copy_options::overwrite_existing);
  const Finished resumed = run(3, training("run") + keys);
  EXPECT_EQ(resumed.status, 0) << resumed.log;
  EXPECT_THAT(resumed.log, HasSubstr("falling back to step 2"));
}

}  // namespace
}  // namespace headroom::test
