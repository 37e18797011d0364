// What a run with model.init settles by itself, and what it keeps of that model.

#include "checkpoint/retention.h"
#include "formats/tensor_files.h"
#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class FineTuningDefaults : public Program {
 protected:
  Words tuning(const std::string& name, const std::string& init = "base") const {
    return {"train",
            source_folder() / "configs/finetune.yaml",
            "model.init=" + at(init),
            "data.train=" + at("train.jsonl"),
            "data.valid=" + at("valid.jsonl"),
            "device=cpu",
            "train.threads=1",
            "--out",
            at(name)};
  }
  std::string setting(const std::string& run, const std::string& key) const {
    const Settings settings = read_settings(folder / run / "config.yaml");
    const auto found = std::ranges::find(settings, key, &Setting::key);
    return found != settings.end() ? value_text(*found) : "absent";
  }
  double number(const std::string& run, const std::string& key) const {
    return std::stod(setting(run, key));
  }
  std::vector<float> tensor(const std::string& run, int64_t step, const std::string& name) const {
    const checkpoint::Checkpoint saved(checkpoint::checkpoint_path(folder / run, step));
    return saved.read(name, 0, formats::element_count(saved.shapes().at(name)));
  }
};

TEST_F(FineTuningDefaults, FitTheCorpusAreExplainedAndImproveTheModel) {
  train(0, "base");
  const Finished finished = run(0, tuning("run"));
  ASSERT_EQ(finished.status, 0) << finished.log;
  for (const std::string key : {"batch.seconds", "train.steps", "schedule.warmup_steps",
                                "schedule.learning_rate", "validation.every_steps"})
    EXPECT_THAT(finished.log, HasSubstr("  " + key + "=" + setting("run", key) + " "));
  const double steps = number("run", "train.steps");
  EXPECT_GE(steps, 150);
  EXPECT_EQ(number("run", "schedule.warmup_steps"), std::floor(steps / 10));

  const std::vector<Json> validations = records("run/validation.jsonl");
  ASSERT_EQ(validations.size(), 11);
  EXPECT_EQ(validations.front()["step"], 0);
  EXPECT_LT(validations.back()["loss"], validations.front()["loss"]);

  Words plan = tuning("run");
  plan.front() = "plan";
  plan.resize(plan.size() - 2);
  EXPECT_EQ(Json::parse(run(0, plan + Words{"--json"}).out)["steps"], steps);
}

TEST_F(FineTuningDefaults, YieldToTheUserAndStayOnResuming) {
  train(0, "base", {"train.steps=1"});
  const Words given = {"train.epochs=10", "batch.seconds=2", "schedule.learning_rate=0.01"};
  const Finished first = run(0, tuning("run") + given + Words{"train.stop_after=2"});
  ASSERT_EQ(first.status, 75) << first.log;
  EXPECT_THAT(first.log, Not(HasSubstr("  batch.seconds=")));
  EXPECT_EQ(number("run", "train.steps"), 0);
  EXPECT_EQ(number("run", "schedule.min_learning_rate"), 0.0005);
  const double warmup = number("run", "schedule.warmup_steps");
  EXPECT_GT(warmup, 1);

  const Finished second =
      run(2, tuning("run") + Words{"train.steps=4", "schedule.learning_rate=1e-4"});
  ASSERT_EQ(second.status, 0) << second.log;
  EXPECT_THAT(second.log, Not(HasSubstr("Chosen for fine-tuning")));
  EXPECT_EQ(number("run", "schedule.warmup_steps"), warmup);
  EXPECT_EQ(number("run", "batch.seconds"), 2);
  EXPECT_DOUBLE_EQ(number("run", "schedule.min_learning_rate"), 5e-6);
  EXPECT_EQ(records("run/metrics.jsonl").size(), 4);
}

TEST_F(FineTuningDefaults, FollowTheFirstCorpusOfAMix) {
  train(0, "base", {"train.steps=1"});
  std::vector<Json> many;
  for (int copy = 0; copy < 50; ++copy)
    std::ranges::copy(records("train.jsonl"), std::back_inserter(many));
  write_records("old.jsonl", many);
  const auto steps = [&](const Words& data) {
    const Words plan = {"plan",
                        source_folder() / "configs/finetune.yaml",
                        "model.init=" + at("base"),
                        "batch.seconds=4",
                        "device=cpu",
                        "--json"};
    return Json::parse(run(0, plan + data).out)["steps"].get<double>();
  };
  const std::string both = "data.train=[" + at("train.jsonl") + "," + at("old.jsonl") + "]";
  EXPECT_NEAR(steps({both, "data.weights=[1,1]"}) / steps({"data.train=" + at("train.jsonl")}), 2,
              0.25);
}

TEST_F(FineTuningDefaults, TheModelThatWasGivenStaysBestIfTrainingHarmsIt) {
  train(0, "base");
  const Words harmful = {"train.steps=4", "schedule.learning_rate=3", "train.divergence_factor=0",
                         "checkpoint.keep=1", "checkpoint.every_steps=1"};
  ASSERT_EQ(run(2, tuning("run") + harmful + Words{"train.stop_after=2"}).status, 75);
  ASSERT_EQ(run(0, tuning("run") + harmful).status, 0);
  EXPECT_EQ(fs::read_symlink(folder / "run/best"), "checkpoints/step-0");
  EXPECT_THAT(checkpoint::saved_steps(folder / "run"), testing::ElementsAre(0, 4));
  EXPECT_EQ(tensor("run", 0, "joint.head.weight"), tensor("base", 20, "joint.head.weight"));

  // With nothing else saved, the run starts afresh, and may do so with other settings.
  fs::remove_all(checkpoint::checkpoint_path(folder / "run", 4));
  ASSERT_EQ(
      run(0, tuning("run") + Words{"train.steps=1", "batch.seconds=1", "schedule.learning_rate=3"})
          .status,
      0);
  EXPECT_EQ(records("run/validation.jsonl").size(), 2);
  EXPECT_EQ(records("run/metrics.jsonl").size(), 1);

  // Without model.init, it goes on from its copy of those weights.
  const double first_loss = records("run/metrics.jsonl").front()["loss"];
  fs::remove_all(checkpoint::checkpoint_path(folder / "run", 1));
  fs::remove_all(folder / "base");
  ASSERT_EQ(run(0, {"train", at("run/config.yaml"), "model.init=", "--out", at("run")}).status, 0);
  EXPECT_EQ(records("run/metrics.jsonl").front()["loss"], first_loss);
}

TEST_F(FineTuningDefaults, OtherWeightsAreRefusedWhateverTheirPath) {
  train(0, "base", {"train.steps=1"});
  train(0, "other", {"train.steps=2"});
  const auto up_to = [](int step) { return Words{fmt::format("train.stop_after={}", step)}; };
  ASSERT_EQ(run(0, tuning("run") + up_to(1)).status, 75);
  const auto expect_refused = [&](const Words& command) {
    const Finished refused = run(2, command);
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.log, AllOf(HasSubstr("holds other weights"), HasSubstr("config.yaml")));
  };
  expect_refused(tuning("run", "other"));
  expect_refused(training("other") + Words{"model.init=" + at("base")});
  EXPECT_EQ(setting("run", "model.init"), at("base"));

  fs::rename(folder / "base", folder / "moved");
  EXPECT_EQ(run(3, tuning("run", "moved") + up_to(2)).status, 75);
  EXPECT_THAT(run(0, tuning("run", "nowhere")).log, HasSubstr("there is no such model"));
  EXPECT_EQ(run(0, tuning("run", "gone/moved") + up_to(3)).status, 75);
  Words submit = tuning("run", "gone/moved") + Words{"--nodes=1", "--dry-run"};
  submit.front() = "submit";
  EXPECT_EQ(run(0, submit).status, 0);
  EXPECT_EQ(setting("run", "model.init"), at("moved"));

  fs::remove_all(folder / "moved");
  fs::rename(folder / "other", folder / "moved");
  expect_refused(tuning("run", "moved"));
  const Words advice = {"train", at("run/config.yaml"), "model.init=", "--out", at("run")};
  EXPECT_EQ(run(0, advice + up_to(4)).status, 75);
  EXPECT_EQ(records("run/metrics.jsonl").size(), 4);
}

TEST_F(FineTuningDefaults, FrozenTensorsAreSavedWithoutRounding) {
  train(0, "base", {"train.steps=1"});
  const std::string name = "encoder.layers.0.feed_forward1.linear1.weight";
  for (const std::string precision : {"bf16", "fp16"}) {
    const Words command = tuning(precision) + Words{"precision=" + precision, "train.steps=3",
                                                    "train.freeze=encoder.layers.0"};
    ASSERT_EQ(run(3, command + Words{"train.stop_after=2"}).status, 75);
    ASSERT_EQ(run(2, command).status, 0);
    EXPECT_EQ(tensor(precision, 3, name), tensor("base", 1, name));
  }
}

TEST_F(FineTuningDefaults, EachFamilyBringsItsOwn) {
  folder.write("small.yaml", std::string(kSmallWav2vec2));
  train(0, "base", {"train.steps=1"});
  const std::string convolution = "wav2vec2.feature_extractor.conv_layers.0.conv.weight";
  const Words brief = {"train.steps=2", "train.freeze=wav2vec2.encoder.layers.0"};
  ASSERT_EQ(run(0, tuning("frozen") + brief).status, 0);
  EXPECT_EQ(tensor("frozen", 2, convolution), tensor("base", 1, convolution));
  ASSERT_EQ(run(0, tuning("free") + brief + Words{"train.freeze_feature_extractor=false"}).status,
            0);
  EXPECT_NE(tensor("free", 2, convolution), tensor("base", 1, convolution));

  // A published recipe keeps its own schedule.
  const Words published = {"plan",
                           source_folder() / "configs/wav2vec2-large.yaml",
                           "model.init=" + at("base"),
                           "data.train=" + at("train.jsonl"),
                           "device=cpu",
                           "--json"};
  EXPECT_EQ(Json::parse(run(0, published).out)["chosen"],
            Json({{"train.freeze_feature_extractor", "true"}}));

  folder.write("small.yaml", std::string(kSmallZipformer));
  train(0, "zipformer", {"train.steps=1"});
  ASSERT_EQ(run(0, tuning("tuned", "zipformer") + Words{"train.steps=1"}).status, 0);
  EXPECT_EQ(setting("tuned", "optimizer.kind"), "scaled_adam");
  EXPECT_EQ(number("tuned", "schedule.learning_rate"), 0.0045);
  EXPECT_EQ(number("tuned", "loss.pruning.range"), 5);
  const auto optimizer_at = [&](const std::string& rate) {
    const Words plan = {"plan",
                        source_folder() / "configs/finetune.yaml",
                        "model.init=" + at("zipformer"),
                        "schedule.learning_rate=" + rate,
                        "device=cpu",
                        "--json"};
    return Json::parse(run(0, plan).out)["chosen"]["optimizer.kind"];
  };
  EXPECT_EQ(optimizer_at("3e-3"), "scaled_adam");
  EXPECT_EQ(optimizer_at("1e-4"), "adamw");
}

}  // namespace
}  // namespace headroom::test
