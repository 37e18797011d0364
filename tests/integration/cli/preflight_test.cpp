// What `plan`, `submit` and `train` say before step 1.

#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Preflight : public Program {
 protected:
  // Here the validation clips are held out.
  void SetUp() override {
    Program::SetUp();
    const std::vector<Json> clips = records("train.jsonl");
    write_records("train.jsonl", {clips.begin() + std::ssize(records("valid.jsonl")), clips.end()});
  }

  Words planning() const { return {"plan", at("small.yaml"), "data.train=" + at("train.jsonl")}; }

  // All three commands end with this status and say this, and `train` does so before its step 1.
  void expect_said(const Words& keys, const testing::Matcher<std::string>& words, int status = 0) {
    const Finished planned = run(0, planning() + keys);
    EXPECT_EQ(planned.status, status);
    EXPECT_THAT(planned.out + planned.log, words);
    const std::string name = fmt::format("run-{}", ++runs_);
    Words submit = training(name) + keys + Words{"--nodes=1", "--dry-run"};
    submit.front() = "submit";
    const Finished submitted = run(0, submit);
    EXPECT_EQ(submitted.status, status);
    EXPECT_THAT(submitted.log, words);
    const Finished trained = run(0, training(name) + keys);
    EXPECT_EQ(trained.status, status);
    EXPECT_THAT(trained.log.substr(0, trained.log.find("step 1/")), words);
  }

 private:
  int runs_ = 0;
};

TEST_F(Preflight, TheLengthIsThatOfTheRun) {
  const Words keys = {"train.epochs=1.5", "batch.seconds=4", "schedule.warmup_steps=1",
                      "data.valid=" + at("valid.jsonl")};
  const size_t steps = train(0, "run", keys).size();
  expect_said(keys, HasSubstr(fmt::format("The run takes {} steps", steps)));
  const Json plan = Json::parse(run(0, planning() + keys + Words{"--json"}).out);
  EXPECT_EQ(plan["steps"], steps);
  EXPECT_THAT(plan["warnings"], testing::IsEmpty());
  EXPECT_FALSE(Json::parse(run(0, {"plan", at("small.yaml"), "train.epochs=1", "--json"}).out)
                   .contains("steps"));
}

TEST_F(Preflight, ASchedulePartThatOutlastsTheRun) {
  expect_said(
      {"train.steps=2", "train.freeze_until=[encoder@2, joint@1]", "average.kind=ema",
       "average.every_steps=3"},
      AllOf(HasSubstr("The warm-up takes 5 steps, but the run has only 2"),
            HasSubstr("joins the average"), HasSubstr("`encoder@2`"), Not(HasSubstr("`joint@1`"))));
}

TEST_F(Preflight, ValidationAudioThatIsTrainedOnUnderAnotherName) {
  std::vector<Json> clips = records("valid.jsonl");
  const size_t own = clips.size();
  for (const int index : {3, 7}) {
    Json clip = records("train.jsonl")[index];
    const fs::path audio = folder / clip["audio_filepath"].get<std::string>();
    const std::string copy = fmt::format("copy-{}{}", index, audio.extension().string());
    fs::copy_file(audio, folder / copy);
    clip.update({{"audio_filepath", copy}, {"id", fmt::format("copy-{}", index)}, {"text", "a"}});
    clips.push_back(clip);
  }
  write_records("leaky.jsonl", clips);
  const auto words =
      AllOf(HasSubstr(fmt::format("2 of {} validation utterances have the same audio", own + 2)),
            HasSubstr("copy-3, copy-7."));
  const Words keys = {"train.steps=1", "data.valid=" + at("leaky.jsonl")};
  expect_said(keys, words);
  // A store of waveforms, against features.
  ASSERT_EQ(run(0, {"prepare", at("train.jsonl"), "--out", at("store")}).status, 0);
  expect_said(keys + Words{"data.train=" + at("store")}, words);
}

TEST_F(Preflight, ValidationAudioThatCannotFit) {
  std::vector<Json> clips = records("valid.jsonl");
  clips.push_back({{"id", "endless"},
                   {"audio_filepath", source_folder() / "launch/demo-data/train.opus"},
                   {"offset", 0},
                   {"duration", 30},
                   {"text", std::string(3000, 'e')}});
  write_records("long.jsonl", clips);
  expect_said({"train.steps=1", "data.valid=" + at("long.jsonl"), "memory.device=12MiB"},
              AllOf(HasSubstr("validation utterances do not fit"), HasSubstr(": endless.")));
  EXPECT_EQ(records("run-1/validation.jsonl").at(0)["undecoded"], 1);
}

TEST_F(Preflight, TranscriptsThatCannotBeAligned) {
  std::vector<Json> clips = records("train.jsonl");
  const auto spoil = [&](size_t count) {
    for (size_t i = 0; i < count; ++i)
      clips[i].update({{"id", fmt::format("fast-{}", i)}, {"text", std::string(400, 'e')}});
    write_records("train.jsonl", clips);
  };
  const Words ctc = {"model.head=ctc", "train.steps=1", "tokenizer.kind=character"};
  spoil(1);
  expect_said(ctc + Words{"memory.max_skipped=0.5"},
              AllOf(HasSubstr("cannot be aligned: fast-0."), HasSubstr("will be skipped")));
  spoil(clips.size() / 5);
  expect_said(ctc, HasSubstr("and stop on its way"), 2);
  expect_said(ctc + Words{"model.head=hybrid_tdt"}, HasSubstr("The CTC head will not learn"));
  expect_said(ctc + Words{"model.head=rnnt"}, Not(HasSubstr("cannot be aligned")));
}

TEST_F(Preflight, RanksThatWouldBeIdle) {
  const Words keys = {"model.encoder.conv_norm=layer", "train.steps=1", "batch.seconds=0.1"};
  const auto words = HasSubstr("2 of the 3 ranks will be idle");
  EXPECT_THAT(run(0, planning() + keys + Words{"--ranks=3"}).out, words);
  EXPECT_THAT(run(3, training("run") + keys).log, words);
}

TEST_F(Preflight, ARecipeThatHasChangedNamesTheWayOn) {
  ASSERT_EQ(run(0, training("run") + Words{"train.steps=2", "train.stop_after=1"}).status, 75);
  const Finished refused = run(0, training("run") + Words{"batch.seconds=8"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, HasSubstr("headroom train " + at("run/config.yaml")));
  EXPECT_EQ(run(0, {"train", at("run/config.yaml"), "--out", at("run")}).status, 0);
}

}  // namespace
}  // namespace headroom::test
