#include "formats/safetensors.h"
#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Lora : public Program {
 protected:
  // Trains the base model, as `start`.
  void use(const std::string& name) {
    const SmallModel model = small_model(name);
    folder.write("small.yaml", model.config);
    train(0, "start", model.overrides + Words{"train.steps=5"});
    keys =
        model.overrides + Words{"model.init=" + at("start"), "model.lora.rank=2", "train.steps=8",
                                "optimizer.kind=adamw", "schedule.learning_rate=0.01"};
  }
  double loss_of(const std::string& model) const {
    return json_of({"eval", at(model), at("valid.jsonl")})["loss"];
  }
  Finished export_to(const std::string& format) const {
    return run(0, {"export", at("run"), "--format", format, "--out", at(format)});
  }

  Words keys;
};

class EveryAdaptedFamily : public Lora, public testing::WithParamInterface<std::string> {};

TEST_P(EveryAdaptedFamily, StartsAsItsBaseAndTrainsAlikeOnAnyRanks) {
  use(GetParam());
  keys = keys + Words{"model.lora.dropout=0.1", "data.valid=" + at("valid.jsonl")};
  const std::vector<Json> expected = train(0, "run", keys);
  const Words sharded = keys + Words{"memory.sharding=weights", "memory.recompute=on"};
  ASSERT_EQ(run(3, training("legs") + sharded + Words{"train.stop_after=3"}).status, 75);
  expect_same_training(train(2, "legs", keys + Words{"drill.oom=1@5"}), expected);

  // Validation computes with the adapters beside the weights, and `eval` with the two merged.
  const std::vector<Json> validated = records("run/validation.jsonl");
  const double before = validated.front()["loss"], after = validated.back()["loss"];
  EXPECT_NEAR(loss_of("start") / before, 1, 1e-5);
  EXPECT_NEAR(loss_of("run/checkpoints/step-8") / after, 1, 1e-4);
  EXPECT_GT(std::abs(after / before - 1), 1e-3);

  EXPECT_LT(fs::file_size(folder / "run/checkpoints/step-8/rank-0.safetensors"),
            fs::file_size(folder / "start/checkpoints/step-5/rank-0.safetensors") / 2);
}

INSTANTIATE_TEST_SUITE_P(Lora, EveryAdaptedFamily,
                         testing::Values("conformer", "quartznet", "zipformer", "wav2vec2",
                                         "whisper"),
                         [](const testing::TestParamInfo<std::string>& each) {
                           return each.param;
                         });

TEST_F(Lora, TheRunOutlivesItsOriginalAndItsOwnPlace) {
  use("whisper");
  const std::vector<Json> expected = train(0, "whole", keys);
  ASSERT_EQ(run(0, training("first") + keys + Words{"train.stop_after=3"}).status, 75);
  fs::remove_all(folder / "start");
  fs::rename(folder / "first", folder / "run");
  expect_same_training(train(0, "run", keys), expected, 0);
  ASSERT_EQ(export_to("hf").status, 0);
  EXPECT_EQ(loss_of("hf"), loss_of("whole"));
}

TEST_F(Lora, ALostBaseIsReplacedOnlyByTheSameWeights) {
  use("conformer");
  ASSERT_EQ(run(0, training("run") + keys + Words{"train.stop_after=3"}).status, 75);
  const double loss = loss_of("run");
  fs::remove_all(folder / "run/base");
  EXPECT_EQ(loss_of("run"), loss);
  train(2, "run", keys);
  fs::remove_all(folder / "start");
  EXPECT_NE(loss_of("run"), loss);

  fs::remove_all(folder / "run/base");
  train(0, "start", {"train.steps=1"});
  const Finished refused = run(0, {"eval", at("run"), at("valid.jsonl")});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, AllOf(HasSubstr("only adapters"), HasSubstr("is missing")));
}

TEST_F(Lora, PeftGetsTheChosenLayersUnderItsNames) {
  use("whisper");
  train(0, "run",
        keys + Words{"model.lora.patterns=[decoder.*.q_proj, fc1]", "model.lora.alpha=6"});
  const Finished exported = export_to("peft");
  ASSERT_EQ(exported.status, 0) << exported.log;
  const Json config = Json::parse(contents_of(folder / "peft/adapter_config.json"));
  EXPECT_EQ(config["r"], 2);
  EXPECT_EQ(config["lora_alpha"], 6);
  const formats::SafetensorsReader tensors(folder / "peft/adapter_model.safetensors");
  EXPECT_EQ(tensors.entries().size(), 2 * (4 + 4));
  EXPECT_EQ(tensors.read("base_model.model.model.encoder.layers.1.fc1.lora_B.weight").size(),
            48 * 2);
}

TEST_F(Lora, ANewVocabularyTrainsTheHeadInFull) {
  use("wav2vec2");

  train(0, "run",
        keys + Words{"tokenizer.change=replace", "tokenizer.kind=bpe", "tokenizer.vocabulary=30",
                     "data.valid=" + at("valid.jsonl")});
  EXPECT_NEAR(loss_of("run") / records("run/validation.jsonl").back()["loss"].get<double>(), 1,
              1e-4);
  EXPECT_THAT(export_to("peft").log, HasSubstr("Use --format hf"));
}

TEST_F(Lora, RefusesWhatCannotWork) {
  use("conformer");
  const auto refusal = [&](const Words& overrides) {
    const Finished finished = run(0, training("run") + overrides);
    EXPECT_EQ(finished.status, 2);
    return finished.log;
  };
  EXPECT_THAT(refusal({"model.lora.rank=2"}), HasSubstr("model.init"));
  EXPECT_THAT(refusal({"model.lora.alpha=2"}), HasSubstr("model.lora.rank is 0"));
  EXPECT_THAT(refusal(keys + Words{"optimizer.kind=scaled_adam"}),
              HasSubstr("optimizer.kind=adamw"));
  EXPECT_THAT(refusal(keys + Words{"model.lora.patterns=[linear9]"}), HasSubstr("Did you mean"));
  ASSERT_EQ(run(0, training("run") + keys + Words{"train.stop_after=1"}).status, 75);
  for (const std::string change : {"model.lora.rank=3", "model.lora.rank=0", "model.lora.alpha=1"})
    EXPECT_THAT(refusal(keys + Words{change}), HasSubstr("model.lora."));
}

}  // namespace
}  // namespace headroom::test
