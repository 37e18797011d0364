#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

class Zipformer : public Program {
 protected:
  void SetUp() override {
    Program::SetUp();
    folder.write("small.yaml", kSmallZipformer);
  }
};

TEST_F(Zipformer, TrainsTheSameOnAnyRanksWithAnyStrategy) {
  const std::vector<Json> expected =
      train(0, "1", {"data.valid=" + at("valid.jsonl"), "validation.every_steps=1"});
  // The training loss's weights grow during the warm-up.
  const std::vector<Json> exact = records("1/validation.jsonl");
  EXPECT_LT(exact.back()["loss"].get<double>(), 0.8 * exact.front()["loss"].get<double>());
  expect_same_training(train(3, "3"), expected);
  const Words thrifty = {"memory.sharding=on", "memory.recompute=on", "memory.offload=on"};
  EXPECT_EQ(run(3, training("parts") + thrifty + Words{"train.stop_after=9"}).status, 75);
  expect_same_training(train(2, "parts", thrifty), expected);
}

TEST_F(Zipformer, TrainsWithCrCtcTheSameOnAnyRanksAndValidatesOnOneView) {
  const Words keys = {"loss.consistency.weight=0.2",  "loss.consistency.warmup_steps=3",
                      "augment.time_warp=8",          "augment.time_total_share=0.375",
                      "train.freeze=[encoder_embed]", "train.steps=6"};
  const std::vector<Json> expected = train(0, "1", keys + Words{"data.valid=" + at("valid.jsonl")});
  expect_same_training(train(3, "3", keys + Words{"memory.sharding=on", "memory.recompute=on"}),
                       expected);

  const Finished scored = run(0, {"eval", at("1"), at("valid.jsonl"), "--json"});
  ASSERT_EQ(scored.status, 0) << scored.log;
  EXPECT_NEAR(Json::parse(scored.out)["loss"].get<double>(),
              records("1/validation.jsonl").back()["loss"].get<double>(), 1e-3);
}

TEST_F(Zipformer, WithCrCtcANanCostsOnlyItsUtterance) {
  train(0, "run",
        {"loss.consistency.weight=0.2", "train.steps=2", "drill.nan=0@2", "memory.max_skipped=1"});
  std::vector<Json> incidents = records("run/incidents.jsonl");
  std::erase_if(incidents, [](const Json& incident) { return incident["kind"] != "nonfinite"; });
  ASSERT_EQ(incidents.size(), 1);
  EXPECT_EQ(incidents[0]["utterances"].size(), 1);
}

TEST_F(Zipformer, FollowsFp32InHalfPrecision) {
  const Words brief = {"train.steps=6"};
  const std::vector<Json> full = train(0, "fp32", brief);
  for (const std::string precision : {"bf16", "fp16"}) {
    const std::vector<Json> narrow = train(0, precision, brief + Words{"precision=" + precision});
    for (size_t i = 0; i < full.size(); ++i)
      EXPECT_NEAR(narrow.at(i)["loss"].get<double>() / full[i]["loss"].get<double>(), 1, 0.02);
  }
}

TEST_F(Zipformer, IsDecodedAveragedAndFineTunedWithTheExactLoss) {
  train(0, "run", {"train.steps=4", "checkpoint.every_steps=2", "model.transducer.max_symbols=1"});
  const std::string saved = at("run/checkpoints/step-");
  ASSERT_EQ(run(0, {"average", saved + "2", saved + "4", "--out", at("mean")}).status, 0);
  for (const std::string search : {"decode.beam=1", "decode.beam=4", "decode.head=ctc"}) {
    const Finished scored = run(0, {"eval", at("mean"), at("valid.jsonl"), search, "--json"});
    ASSERT_EQ(scored.status, 0) << scored.log;
    EXPECT_GT(Json::parse(scored.out)["loss"].get<double>(), 1);
  }
  const std::vector<Json> tuned =
      train(0, "tuned",
            {"model.init=" + at("mean"), "loss.pruning.range=0", "train.freeze=[encoder_embed]"});
  EXPECT_LT(tuned.back()["loss"].get<double>(), tuned.front()["loss"].get<double>());

  const Finished exported = run(0, {"export", at("mean"), "--format", "hf", "--out", at("hf")});
  EXPECT_EQ(exported.status, 2);
  EXPECT_THAT(exported.log, HasSubstr("Zipformer"));
}

}  // namespace
}  // namespace headroom::test
