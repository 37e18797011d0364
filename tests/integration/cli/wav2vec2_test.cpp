#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

class Wav2Vec2 : public Program {
 protected:
  void SetUp() override {
    Program::SetUp();
    folder.write("small.yaml", kSmallWav2vec2);
    std::vector<Json> clips = records("train.jsonl");
    for (Json& clip : clips) clip.erase("text");
    write_records("no text.jsonl", clips);
  }
};

TEST_F(Wav2Vec2, TrainsAlikeOnAnyRanksWithAnyStrategy) {
  for (const std::string head : {"ctc", "contrastive"}) {
    const Words shared = {"model.head=" + head};
    const Words frugal = {"memory.sharding=on", "memory.recompute=on", "drill.oom=1@2"};
    expect_same_training(train(2, head + "-2", shared + frugal), train(0, head, shared));
  }
}

// The penalties are made so large that a gradient which missed the loss scale would show.
TEST_F(Wav2Vec2, Fp16FollowsFp32) {
  for (const std::string head : {"ctc", "contrastive"}) {
    const Words shared = {"model.head=" + head, "train.steps=2",
                          "loss.contrastive.diversity_weight=10",
                          "loss.contrastive.feature_penalty=100"};
    expect_same_training(train(0, head + "-fp16", shared + Words{"precision=fp16"}),
                         train(0, head, shared), 0.02);
  }
}

TEST_F(Wav2Vec2, PretrainsWithoutTextAndThenLearnsToTranscribe) {
  const Words unlabelled = {"data.train=" + at("no text.jsonl")};
  EXPECT_EQ(run(0, training("pre") + unlabelled + Words{"train.stop_after=3"}).status, 75);
  const std::vector<Json> metrics = train(0, "pre", unlabelled);
  expect_same_training(metrics, train(0, "whole", unlabelled), 0);
  EXPECT_GT(metrics.back()["chance_accuracy"], 1.0 / 11);
  const Finished early = run(0, {"eval", at("pre"), at("valid.jsonl")});
  EXPECT_EQ(early.status, 2);
  EXPECT_THAT(early.log, HasSubstr("Fine-tune it first"));

  // The recipe's own architecture gives way to the model's.
  const Words tuning = {"train",
                        source_folder() / "configs/wav2vec2-large.yaml",
                        "--out",
                        at("tuned"),
                        "model.init=" + at("pre"),
                        "data.train=" + at("train.jsonl"),
                        "device=cpu",
                        "batch.seconds=6",
                        "train.steps=20",
                        "train.threads=1",
                        "train.freeze_until=[wav2vec2@3]",
                        "schedule.learning_rate=0.01"};
  EXPECT_EQ(run(0, tuning + Words{"train.stop_after=5"}).status, 75);
  const Finished tuned = run(0, tuning);
  ASSERT_EQ(tuned.status, 0) << tuned.log;
  const std::vector<Json> steps = records("tuned/metrics.jsonl");
  EXPECT_LT(steps.back()["loss"], steps.front()["loss"].get<double>() / 2);

  for (const std::string name : {"pre", "tuned"})
    EXPECT_EQ(run(0, {"export", at(name), "--format", "hf", "--out", at(name + "-hf")}).status, 0);
  const auto results = [&](const std::string& name) {
    return Json::parse(run(0, {"eval", at(name), at("valid.jsonl"), "--json"}).out)["utterances"];
  };
  EXPECT_EQ(results("tuned-hf"), results("tuned"));
  train(0, "further", {"model.init=" + at("pre-hf"), "train.steps=1"});
}

TEST_F(Wav2Vec2, ValidatesPretrainingWithTheSameMasksOnAnyRanks) {
  const Words still = {"data.valid=" + at("no text.jsonl"), "validation.every_steps=1",
                       "train.steps=2", "schedule.learning_rate=0"};
  train(0, "one", still);
  train(2, "two", still);
  const std::vector<Json> one = records("one/validation.jsonl"),
                          two = records("two/validation.jsonl");
  ASSERT_EQ(one.size(), 2);
  EXPECT_TRUE(one[0]["wer"].is_null());
  // An untrained model guesses among the target and 10 negatives, some of which equal it.
  EXPECT_GT(one[0]["loss"], 2);
  for (const char* key : {"loss", "contrastive_accuracy", "chance_accuracy", "codebook_use"}) {
    EXPECT_GT(one[0][key], 0) << key;
    EXPECT_EQ(one[1][key], one[0][key]) << key;
    EXPECT_NEAR(two[0][key].get<double>(), one[0][key].get<double>(), 1e-4) << key;
  }
  EXPECT_TRUE(fs::exists(folder / "one/best/checkpoint.json"));
}

TEST_F(Wav2Vec2, CropsLongAudioInPretrainingAlone) {
  const Words cropping = {"data.crop_seconds=0.25", "log.batches=true", "train.steps=2"};
  const std::vector<Json> metrics = train(0, "cropped", cropping);
  expect_same_training(train(2, "cropped-2", cropping), metrics);
  EXPECT_EQ(metrics.front()["utterances"], 24);
  for (const Json& batch : records("cropped/batches.jsonl")) {
    for (const Json& utterance : batch["utterances"]) EXPECT_EQ(utterance["frames"], 2000);
  }
  const Finished refused = run(0, training("tuned") + cropping + Words{"model.head=ctc"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, HasSubstr("only pre-training can crop"));
}

TEST_F(Wav2Vec2, LargeFitsOnFourCardsOf16GiB) {
  const Finished plan = run(0, {"plan", source_folder() / "configs/wav2vec2-large.yaml", "--json",
                                "device=cuda", "memory.device=16GiB", "--ranks", "4"});
  ASSERT_EQ(plan.status, 0) << plan.log;
  EXPECT_EQ(Json::parse(plan.out)["fits"], true);
}

}  // namespace
}  // namespace headroom::test
