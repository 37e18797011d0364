// Divergence and flipped bits, where the state is in a card's memory.

#include "checkpoint/retention.h"
#include "tests/integration/cuda/simulated.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

class GpuHealth : public Simulated {
 protected:
  void SetUp() override {
    Simulated::SetUp();
    use_model("conformer");
  }

  Words brief(const std::string& run, const Words& overrides) const {
    return on_gpu(run, Words{"model.encoder.blocks=1", "batch.seconds=2"} + overrides);
  }

  // The optimizer's state is in these files too.
  void expect_clean_state(int64_t step, int ranks) const {
    for (int rank = 0; rank < ranks; ++rank) {
      const auto of = [&](const char* run) {
        return contents_of(checkpoint::checkpoint_path(folder / run, step) /
                           fmt::format("rank-{}.safetensors", rank));
      };
      EXPECT_FALSE(of("clean").empty());
      EXPECT_TRUE(of("run") == of("clean")) << "rank " << rank;
    }
  }
};

TEST_F(GpuHealth, ADivergingRunStopsAndThenGoesOnFromItsHealthyCheckpoint) {
  const Words shared = {"precision=bf16", "train.steps=8", "schedule.kind=constant"};
  const Words command = brief("run", shared + Words{"checkpoint.every_steps=1"});
  ASSERT_EQ(simulate(0, "", command + Words{"train.stop_after=3"}).status, 75);
  const Finished diverged = simulate(0, "", command + Words{"schedule.learning_rate=30"});
  EXPECT_EQ(diverged.status, 1) << diverged.log;
  EXPECT_THAT(diverged.log, HasSubstr("simulated H100"));
  EXPECT_THAT(diverged.log, HasSubstr("go on from the healthy checkpoint of step 3"));
  EXPECT_EQ(records("run/incidents.jsonl").back()["kind"], "divergence");

  ASSERT_EQ(simulate(0, "", command).status, 0);
  ASSERT_EQ(simulate(0, "", brief("clean", shared)).status, 0);
  expect_clean_state(8, 1);
}

class GpuFlip : public GpuHealth, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Sharding, GpuFlip, testing::Values("off", "on"));

// The first flip goes back to the start, and the second to a checkpoint.
TEST_P(GpuFlip, IsFoundAndTheRunEndsWithTheCleanState) {
  const Words shared = {"precision=bf16", "train.steps=4", "checkpoint.every_steps=2",
                        fmt::format("memory.sharding={}", GetParam())};
  ASSERT_EQ(simulate(2, "", brief("clean", shared)).status, 0);
  const Finished finished =
      simulate(2, "seed=1", brief("run", shared + Words{"drill.corrupt=[1@1,0@3]"}));
  ASSERT_EQ(finished.status, 0) << finished.log;
  EXPECT_THAT(finished.log, HasSubstr("on 2 x simulated H100"));
  EXPECT_THAT(finished.log, testing::ContainsRegex("resuming from .*step-2"));
  std::vector<Json> incidents = records("run/incidents.jsonl");
  std::erase_if(incidents, [](const Json& incident) { return incident["kind"] != "corruption"; });
  EXPECT_EQ(incidents.size(), 2);
  expect_clean_state(4, 2);
}

}  // namespace
}  // namespace headroom::test
