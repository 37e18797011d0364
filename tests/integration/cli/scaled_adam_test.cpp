#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

class ScaledAdam : public Program {
 protected:
  // The limit is so low that it clips every step from the eleventh.
  const Words recipe = {"optimizer.kind=scaled_adam",
                        "optimizer.clipping_scale=0.2",
                        "schedule.kind=eden",
                        "schedule.learning_rate=0.03",
                        "schedule.warmup_steps=5",
                        "schedule.decay_epochs=1",
                        "loss.reduction=sum",
                        "train.steps=24",
                        "train.freeze=encoder.subsampling.layers.0",
                        "train.freeze_until=ctc_head@2",
                        "schedule.factors=joint=0.5"};
};

TEST_F(ScaledAdam, LearnsAlikeOnOneRankAndOnThreeWithShardingAndOffload) {
  const std::vector<Json> expected = train(0, "one", recipe);
  EXPECT_LT(expected.back()["loss"], 0.8 * expected.front()["loss"].get<double>());
  expect_same_training(train(3, "whole", recipe), expected);
  ASSERT_EQ(run(3, training("parts") + recipe +
                       Words{"memory.sharding=on", "memory.offload=on", "train.stop_after=14"})
                .status,
            75);
  expect_same_training(train(2, "parts", recipe + Words{"memory.sharding=on"}), expected);
}

// It stops between two steps of the scales, and between two estimates of the threshold.
TEST_F(ScaledAdam, ResumesExactlyAndAverages) {
  const Words saving = recipe + Words{"memory.sharding=on", "checkpoint.every_steps=7"};
  const std::vector<Json> expected = train(2, "whole", saving);
  ASSERT_EQ(run(2, training("parts") + saving + Words{"train.stop_after=15"}).status, 75);
  fs::remove_all(folder /
                 "parts/checkpoints/step-15");  // The one before was written in the background.
  expect_same_training(train(2, "parts", saving), expected, 0);
  EXPECT_TRUE(contents_of(folder / "parts/checkpoints/step-24/rank-0.safetensors") ==
              contents_of(folder / "whole/checkpoints/step-24/rank-0.safetensors"));

  ASSERT_EQ(
      run(0, {"average", at("whole/checkpoints/step-21"), at("whole"), "--out", at("mean")}).status,
      0);
  const std::vector<Json> tuned =
      train(0, "tuned", recipe + Words{"model.init=" + at("mean"), "train.steps=2"});
  EXPECT_LT(tuned.at(0)["loss"], 0.8 * expected[0]["loss"].get<double>());
}

}  // namespace
}  // namespace headroom::test
