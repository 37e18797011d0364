#include <cmath>

#include "checkpoint/checkpoint.h"
#include "formats/tensor_files.h"
#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::SizeIs;

class Fp16 : public Program {
 protected:
  // It starts far too high, and climbs back into overflow every few steps.
  const Words overflowing = {"precision=fp16", "loss_scale.initial=1048576",
                             "loss_scale.growth_steps=4"};

  void expect_finite(const std::string& name) const {
    const checkpoint::Checkpoint saved(folder / name);
    for (const auto& [tensor, shape] : saved.shapes()) {
      const std::vector<float> values = saved.read(tensor, 0, formats::element_count(shape));
      EXPECT_TRUE(std::ranges::all_of(values, [](float x) { return std::isfinite(x); })) << tensor;
    }
  }
};

void expect_same_losses(const std::vector<Json>& found, const std::vector<Json>& expected) {
  ASSERT_EQ(found.size(), expected.size());
  double worst = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    EXPECT_EQ(found[i]["utterances"], expected[i]["utterances"]);
    EXPECT_EQ(found[i]["skipped_seconds"], 0);
    worst = std::max(
        worst, std::abs(found[i]["loss"].get<double>() / expected[i]["loss"].get<double>() - 1));
  }
  EXPECT_LE(worst, 0.02);
  EXPECT_NEAR(found.at(0)["grad_norm"].get<double>() / expected[0]["grad_norm"].get<double>(), 1,
              0.02);
  fmt::print("the losses differ by at most {:.1e}\n", worst);
}

TEST_F(Fp16, RecoversFromOverflowsWithNoBatchLost) {
  const Words length = {"train.steps=50"};
  const std::vector<Json> full = train(0, "fp32", length);
  EXPECT_FALSE(full.at(0).contains("loss_scale"));
  for (const int ranks : {0, 3}) {
    const std::string name = std::to_string(ranks);
    const std::vector<Json> half =
        train(ranks, name, overflowing + length + Words{"memory.sharding=on"});
    expect_same_losses(half, full);
    EXPECT_LT(half.at(0)["loss_scale"], 65504);
    const std::vector<Json> incidents = records(name + "/incidents.jsonl");
    ASSERT_GT(incidents.size(), 5);
    EXPECT_GT(incidents.back()["step"], 25);
    for (const Json& incident : incidents) {
      EXPECT_EQ(incident["kind"], "overflow");
      EXPECT_EQ(incident["action"], "retried");
    }
    expect_finite(name + "/checkpoints/step-50");
  }
  const auto loss_in = [&](const std::string& precision) -> double {
    return Json::parse(
        run(0, {"eval", at("3"), at("valid.jsonl"), "device=cpu", precision, "--json"})
            .out)["loss"];
  };
  EXPECT_NEAR(loss_in("precision=fp16") / loss_in("precision=fp32"), 1, 2e-3);
}

TEST_F(Fp16, ResumesWithItsScale) {
  const Words recipe =
      overflowing + Words{"optimizer.kind=scaled_adam", "train.freeze=encoder.subsampling",
                          "checkpoint.every_steps=5"};
  const std::vector<Json> expected = train(2, "whole", recipe);
  ASSERT_EQ(run(2, training("parts") + recipe + Words{"train.stop_after=11"}).status, 75);
  fs::remove_all(folder / "parts/checkpoints/step-11");
  const std::vector<Json> found = train(2, "parts", recipe);
  expect_same_training(found, expected, 0);
  for (size_t i = 0; i < found.size(); ++i)
    EXPECT_EQ(found[i]["loss_scale"], expected.at(i)["loss_scale"]);
}

TEST_F(Fp16, AtTheFloorItNamesTheOpAndTheRunGoesOnInBf16) {
  const Words recipe = overflowing + Words{"loss_scale.floor=500000", "train.steps=4"};
  const Finished finished = run(2, training("run") + recipe);
  EXPECT_EQ(finished.status, 1);
  const Json incident = records("run/incidents.jsonl").at(0);
  EXPECT_EQ(incident["kind"], "nonfinite");
  EXPECT_EQ(incident["action"], "skipped");
  EXPECT_THAT(incident["op"], HasSubstr("the gradient of CTC"));
  EXPECT_FALSE(incident["utterances"].empty());
  EXPECT_THAT(incident["message"],
              AllOf(HasSubstr("floor of 500000"), HasSubstr("precision=bf16")));
  expect_finite("run/checkpoints/step-1");

  const Words replay = {"replay", at("run"), "--incident", "1"};
  EXPECT_THAT(run(0, replay).out, HasSubstr(incident["op"]));
  EXPECT_EQ(run(0, replay + Words{"precision=bf16"}).status, 0);
  EXPECT_EQ(train(2, "run", recipe + Words{"precision=bf16"}).back()["skipped_seconds"], 0);
}

TEST_F(Fp16, OneRanksBadUtteranceCostsNoOtherAndLeavesTheScale) {
  const std::vector<Json> steps = train(3, "run",
                                        {"precision=fp16", "loss_scale.initial=16", "drill.nan=1@2",
                                         "train.steps=3", "memory.max_skipped=1"});
  const std::vector<Json> incidents = records("run/incidents.jsonl");
  ASSERT_THAT(incidents, SizeIs(1));
  EXPECT_EQ(incidents[0]["rank"], 1);
  EXPECT_THAT(incidents[0]["utterances"], SizeIs(1));
  EXPECT_THAT(incidents[0]["message"], HasSubstr("floor of 0.001"));
  for (const Json& step : steps) EXPECT_EQ(step["loss_scale"], 16);
}

TEST_F(Fp16, RefusesWeightsBeyondItsRange) {
  train(0, "base",
        {"train.steps=1", "schedule.learning_rate=1000", "schedule.warmup_steps=0",
         "schedule.factors=ctc_head=100"});
  const Finished finished =
      run(0, {"eval", at("base"), at("valid.jsonl"), "device=cpu", "precision=fp16"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.log, AllOf(HasSubstr("ctc_head"), HasSubstr("precision=bf16")));
}

}  // namespace
}  // namespace headroom::test
