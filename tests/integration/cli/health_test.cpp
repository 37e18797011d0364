// Runs that diverge, and weights in which a bit flips.

#include <numeric>

#include "checkpoint/retention.h"
#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

class Health : public Program {
 protected:
  std::vector<Json> incidents(const std::string& run, const std::string& kind) const {
    std::vector<Json> all = records(run + "/incidents.jsonl");
    std::erase_if(all, [&](const Json& incident) { return incident["kind"] != kind; });
    return all;
  }

  void expect_same_weights(const std::string& run, const std::string& other, int64_t step) const {
    const checkpoint::Checkpoint found(checkpoint::checkpoint_path(folder / run, step));
    const checkpoint::Checkpoint expected(checkpoint::checkpoint_path(folder / other, step));
    for (const auto& [name, shape] : expected.shapes()) {
      const int64_t size = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
      ASSERT_EQ(found.read(name, 0, size), expected.read(name, 0, size)) << name;
    }
  }
};

TEST_F(Health, ADivergingRunStopsAndThenGoesOnFromItsHealthyCheckpoint) {
  const Words shared = {"model.encoder.blocks=1",
                        "batch.seconds=4",
                        "batch.groups=2",
                        "train.steps=100",
                        "checkpoint.every_steps=5",
                        "checkpoint.keep=2",
                        "data.valid=" + at("valid.jsonl"),
                        "validation.every_steps=10"};
  train(0, "clean", shared);
  for (const std::string rate : {"30", "300"}) {
    SCOPED_TRACE(rate);
    const Words command = training(rate) + shared;
    ASSERT_EQ(run(0, command + Words{"train.stop_after=20"}).status, 75);
    // The advice may be ignored once without harm.
    for (const int ranks : {0, 2}) {
      const Finished diverged = run(ranks, command + Words{"schedule.learning_rate=" + rate});
      EXPECT_EQ(diverged.status, 1) << diverged.log;
      EXPECT_THAT(diverged.log, HasSubstr("go on from the healthy checkpoint of step 20"));
      EXPECT_EQ(checkpoint::saved_steps(folder / rate).back(), 20);
      EXPECT_FALSE(fs::exists(folder / rate / "finished"));
    }
    EXPECT_EQ(incidents(rate, "divergence").size(), 2);
    EXPECT_EQ(run(0, command).status, 0);
    expect_same_weights(rate, "clean", 100);
  }
}

TEST_F(Health, ARunThatDivergesInItsLastStepsDoesNotFinish) {
  const Words command = training("run") + Words{"train.steps=12", "schedule.kind=constant"};
  ASSERT_EQ(run(0, command + Words{"train.stop_after=6"}).status, 75);
  EXPECT_EQ(run(0, command + Words{"schedule.learning_rate=30"}).status, 1);
  EXPECT_THAT(checkpoint::saved_steps(folder / "run"), testing::ElementsAre(6));
  // Another loss is on another scale, and is no divergence.
  EXPECT_EQ(run(0, command + Words{"loss.reduction=sum"}).status, 0);
}

struct Flip {
  int ranks;
  std::string sharding, precision;
};

std::ostream& operator<<(std::ostream& out, const Flip& flip) {
  return out << flip.ranks << " ranks, sharding " << flip.sharding << ", " << flip.precision;
}

class FlippedBit : public Health, public testing::WithParamInterface<Flip> {};

// The first flip comes before any checkpoint, and neither comes in a step that is verified.
TEST_P(FlippedBit, IsFoundAndTheRunEndsWithTheCleanWeights) {
  const auto& [ranks, sharding, precision] = GetParam();
  const Words shared = {"memory.sharding=" + sharding, "precision=" + precision, "train.steps=9",
                        "batch.seconds=6", "checkpoint.every_steps=4"};
  const std::vector<Json> clean = train(ranks, "clean", shared);
  EXPECT_THAT(records("clean/incidents.jsonl"), testing::IsEmpty());
  expect_same_training(train(ranks, "run", shared + Words{"drill.corrupt=[1@2, 0@6]"}), clean, 0);
  expect_same_weights("run", "clean", 9);

  const std::vector<Json> found = records("run/incidents.jsonl");
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[0]["kind"], "corruption");
  const bool has_culprit = ranks > 2 || sharding == "on";
  EXPECT_EQ(found[0]["rank"], has_culprit ? 1 : 0);
  EXPECT_EQ(found[0]["message"].get<std::string>().find("no majority") == std::string::npos,
            has_culprit);
}

INSTANTIATE_TEST_SUITE_P(Ranks, FlippedBit,
                         testing::Values(Flip{2, "off", "fp32"}, Flip{2, "on", "bf16"},
                                         Flip{3, "off", "bf16"}, Flip{3, "on", "fp32"}),
                         [](const testing::TestParamInfo<Flip>& each) {
                           return fmt::format("{}_sharding_{}", each.param.ranks,
                                              each.param.sharding);
                         });

TEST_F(Health, WeightsAreComparedAtTheIntervalAndThreeFlipsEndTheJob) {
  const Words command =
      training("run") + Words{"train.steps=8", "batch.seconds=6", "cluster.verify_every_steps=2",
                              "drill.corrupt=[2@1, 2@3, 2@5]"};
  const Finished stopped = run(3, command);
  EXPECT_EQ(stopped.status, 76);
  EXPECT_THAT(stopped.log, HasSubstr("the state of rank 2 ("));
  std::vector<int> steps;
  for (const Json& incident : incidents("run", "corruption")) steps.push_back(incident["step"]);
  EXPECT_THAT(steps, testing::ElementsAre(2, 4, 6));
  EXPECT_EQ(run(3, command).status, 0);
}

}  // namespace
}  // namespace headroom::test
