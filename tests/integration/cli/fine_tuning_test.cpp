#include "checkpoint/checkpoint.h"
#include "checkpoint/retention.h"
#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class FineTuning : public Program {
 protected:
  std::vector<float> tensor(const std::string& name, int64_t step,
                            const std::string& tensor) const {
    const checkpoint::Checkpoint saved(checkpoint::checkpoint_path(folder / name, step));
    int64_t size = 1;
    const formats::Dimensions shape = saved.shapes().at(tensor);
    for (const int64_t length : shape) size *= length;
    return saved.read(tensor, 0, size);
  }
  Json plan(const Words& overrides) const {
    return Json::parse(
        run(0, Words{"plan", at("small.yaml"), "--json"} + overrides).out)["ranks"][0];
  }
};

// Both runs have the same ranks at each step. Other ranks sum the gradient in another order, and
// that can tip one of QuartzNet's ReLUs, after which two runs drift apart whatever the optimizer.
TEST_F(FineTuning, NovoGradIsTheSameUnderShardingOffloadAndResuming) {
  const auto in_parts = [&](const std::string& name, const Words& first, const Words& then) {
    EXPECT_EQ(
        run(3, training(name) + kToSmallQuartzNet + first + Words{"train.stop_after=7"}).status,
        75);
    return train(2, name, kToSmallQuartzNet + then);
  };
  const Words plain = {"memory.sharding=off"};
  expect_same_training(
      in_parts("parts", {"memory.sharding=on"}, {"memory.offload=on", "memory.recompute=on"}),
      in_parts("one", plain, plain));
  EXPECT_THAT(run(0, training("one") + kToSmallQuartzNet + Words{"optimizer.kind=adamw"}).log,
              HasSubstr("novograd -> adamw"));
}

TEST_F(FineTuning, LayerDropLeavesAConformersBlocksWithoutGradient) {
  const Words dropping = {"train.steps=1", "model.dropout.layer=0.95", "optimizer.weight_decay=0"};
  train(0, "still", dropping + Words{"schedule.learning_rate=0"});
  train(0, "dropped", dropping);
  train(0, "kept", dropping + Words{"model.dropout.layer=0"});
  const std::string block = "encoder.layers.0.norm_out.bias",
                    first = "encoder.subsampling.linear.bias";
  EXPECT_EQ(tensor("dropped", 1, block), tensor("still", 1, block));
  EXPECT_NE(tensor("dropped", 1, first), tensor("still", 1, first));
  EXPECT_NE(tensor("kept", 1, block), tensor("still", 1, block));
}

TEST_F(FineTuning, ATrainingOptionThatIsLackingMustBeWaived) {
  train(0, "base", {"train.steps=1", "model.head=ctc"});
  ASSERT_EQ(run(0, {"export", at("base"), "--format", "hf", "--out", at("hf")}).status, 0);
  Json config = Json::parse(contents_of(folder / "hf/config.json"));
  config["encoder_config"]["dropout_positions"] = 0.1;
  folder.write("hf/config.json", config.dump());
  EXPECT_EQ(run(0, {"eval", at("hf"), at("valid.jsonl")}).status, 0);
  const Words tuning = {"model.init=" + at("hf"), "train.steps=1"};
  const Finished refused = run(0, training("tuned") + tuning);
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, HasSubstr("'model.init_without=[dropout_positions]'"));
  train(0, "tuned", tuning + Words{"model.init_without=[dropout_positions]"});
}

TEST_F(FineTuning, QuartzNetInFp16FollowsFp32) {
  const Words brief = kToSmallQuartzNet + Words{"train.steps=3"};
  expect_same_training(train(0, "fp16", brief + Words{"precision=fp16"}), train(0, "fp32", brief),
                       0.02);
}

TEST_F(FineTuning, FrozenTensorsStayAndCostNoState) {
  train(0, "base", {"train.steps=2"});
  const Words tuned = {"model.init=" + at("base"),
                       "train.freeze=[encoder.subsampling, 'encoder.layers.?.conv']",
                       "train.freeze_until=encoder.layers.0@4",
                       "schedule.factors=[joint=0, 'decoder*=0.5']",
                       "checkpoint.every_steps=4",
                       "checkpoint.keep=9"};
  ASSERT_EQ(
      run(3, training("run") + tuned + Words{"memory.sharding=on", "train.stop_after=6"}).status,
      75);
  expect_same_training(train(2, "run", tuned), train(0, "whole", tuned));
  const auto changed = [&](int64_t step, const std::string& name) {
    return tensor("run", step, name) != tensor("base", 2, name);
  };
  EXPECT_FALSE(changed(20, "encoder.subsampling.linear.weight"));
  EXPECT_FALSE(changed(20, "encoder.layers.1.conv.depthwise_conv.weight"));
  EXPECT_FALSE(changed(20, "joint.head.weight"));
  EXPECT_FALSE(changed(4, "encoder.layers.0.norm_out.weight"));
  EXPECT_TRUE(changed(6, "encoder.layers.0.norm_out.weight"));
  EXPECT_TRUE(changed(4, "encoder.layers.1.norm_out.weight"));

  const Words large = {"model.encoder.width=256", "model.encoder.feed_forward=1024"};
  const Json all = plan(large);
  const Json head = plan(large + Words{"train.freeze=encoder"});
  // Of four fp32 numbers for each weight, only the weight is left.
  EXPECT_NEAR(head["state_bytes"].get<double>() / all["state_bytes"].get<double>(), 0.25, 0.01);
  EXPECT_LT(head["planned_bytes"], all["planned_bytes"].get<double>() / 3);
}

TEST_F(FineTuning, FrozenWeightsInBf16AreSavedAndResumed) {
  const Words frozen = {"precision=bf16", "train.freeze=encoder.layers.0", "train.steps=4",
                        "checkpoint.every_steps=1"};
  const std::vector<Json> expected = train(2, "whole", frozen);
  fs::copy(folder / "whole", folder / "run", fs::copy_options::recursive);
  for (const int step : {3, 4}) fs::remove_all(checkpoint::checkpoint_path(folder / "run", step));
  expect_same_training(train(2, "run", frozen), expected, 0);
}

TEST_F(FineTuning, APatternThatIsWrongIsRefused) {
  for (const auto& [override, message] : std::vector<std::pair<std::string, std::string>>{
           {"train.freeze=encoder.layer.1", "Did you mean encoder.layers.1?"},
           {"train.freeze=*", "nothing to train"},
           {"train.freeze_until=encoder", "PATTERN@STEP"},
           {"schedule.factors=encoder=-1", "PATTERN=FACTOR"}}) {
    const Finished finished = run(0, {"plan", at("small.yaml"), override});
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.log, HasSubstr(message));
  }
}

TEST_F(FineTuning, AChangedVocabularyKeepsTheOtherWeights) {
  train(0, "base", {"train.steps=2"});
  std::vector<Json> clips = records("train.jsonl");
  for (Json& clip : clips) clip["text"] = "ж" + clip["text"].get<std::string>().substr(0, 2);
  write_records("other.jsonl", clips);
  const Words tuned = {"model.init=" + at("base"), "data.train=" + at("other.jsonl"),
                       "schedule.learning_rate=0", "train.steps=2"};
  EXPECT_THAT(run(0, training("kept") + tuned).log,
              AllOf(HasSubstr("lacks"), HasSubstr("tokenizer.change")));

  const auto before = data::load_tokenizer(folder / "base/checkpoints/step-2");
  for (const std::string change : {"extend", "replace"}) {
    const Words changed = tuned + Words{"tokenizer.change=" + change};
    ASSERT_EQ(run(2, training(change) + changed + Words{"train.stop_after=1"}).status, 75);
    train(0, change, changed);
    const auto after = data::load_tokenizer(folder / change / "checkpoints/step-2");
    EXPECT_EQ(after->size() == before->size() + 1, change == "extend");
    const std::string letter = clips[0]["text"].get<std::string>().substr(2, 1);
    for (const char* name : {"joint.head.bias", "ctc_head.bias"}) {
      const std::vector<float> old = tensor("base", 2, name);
      const std::vector<float> now = tensor(change, 2, name);
      EXPECT_EQ(now.at(after->encode(letter).at(0)), old.at(before->encode(letter).at(0)));
      EXPECT_TRUE(std::equal(now.begin() + after->size(), now.end(), old.begin() + before->size(),
                             old.end()));
      EXPECT_LT(now.at(after->encode("ж").at(0)), *std::max_element(old.begin(), old.end()));
    }
    EXPECT_EQ(tensor(change, 2, "encoder_projector.weight"),
              tensor("base", 2, "encoder_projector.weight"));
  }
}

TEST_F(FineTuning, QuartzNetWithLongUtterancesFitsTwoSmallUnequalCards) {
  const Finished finished = run(
      0, {"plan", source_folder() / "configs/quartznet-10x5.yaml", "device=cuda", "precision=fp32",
          "memory.assumed_seconds=248", "memory.device=[12GiB,11GiB]", "--ranks=2", "--json"});
  ASSERT_EQ(finished.status, 0) << finished.log;
  const Json ranks = Json::parse(finished.out)["ranks"];
  for (const Json& rank : ranks) EXPECT_GE(rank["longest_utterance_seconds"], 248);
}

}  // namespace
}  // namespace headroom::test
