#include "data/audio/audio.h"
#include "data/store/store.h"
#include "tests/support/program/program.h"
#include "tests/unit/data/dataset.h"
#include "tests/unit/data/read_audio.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::SizeIs;

class Train : public Program {};

TEST_F(Train, GivesTheSameTrainingOnAnyNumberOfRanks) {
  const Words validated = {"data.valid=" + at("valid.jsonl")};
  const std::vector<Json> expected = train(1, "1", validated);
  const double loss = records("1/validation.jsonl").at(0)["loss"];
  for (const int ranks : {2, 3}) {
    const std::string name = std::to_string(ranks);
    expect_same_training(train(ranks, name, validated), expected);
    EXPECT_NEAR(records(name + "/validation.jsonl").at(0)["loss"].get<double>() / loss, 1, 1e-3);
  }
}

TEST_F(Train, SixteenRanksGiveTheTrainingOfOne) {
  const Words shared = {"batch.groups=16", "batch.seconds=32", "train.steps=5"};
  expect_same_training(train(16, "16", shared + Words{"memory.sharding=on"}),
                       train(0, "1", shared));
}

TEST_F(Train, ARankWithNoWorkStillTakesPart) {
  expect_same_training(train(3, "3", {"batch.groups=2"}), train(0, "1", {"batch.groups=2"}));
}

TEST_F(Train, RepeatsItselfExactlyUnlessTheSeedChanges) {
  const std::vector<Json> first = train(2, "a", {"train.threads=2"});
  expect_same_training(train(2, "b", {"train.threads=2"}), first, 0);
  EXPECT_NE(train(0, "c", {"train.seed=2", "train.steps=1"})[0]["loss"], first[0]["loss"]);
}

TEST_F(Train, ResumesExactly) {
  const std::vector<Json> expected = train(2, "whole");
  const Words command = training("parts") + Words{"train.stop_after=7", "checkpoint.every_steps=3",
                                                  "checkpoint.keep=2"};
  EXPECT_EQ(run(2, command).status, 75);
  EXPECT_THAT(records("parts/metrics.jsonl"), SizeIs(7));
  // As after a crash: a step beyond the newest checkpoint, and a torn line.
  fs::remove_all(folder / "parts/checkpoints/step-7");
  folder.write("parts/metrics.jsonl",
               contents_of(folder / "parts/metrics.jsonl") + R"({"step":8,"lo)");
  EXPECT_EQ(run(2, command).status, 75);
  EXPECT_EQ(run(2, command).status, 0);
  EXPECT_EQ(run(2, command).status, 0);
  expect_same_training(records("parts/metrics.jsonl"), expected, 0);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / "parts/checkpoints"), {}), 2);
  EXPECT_TRUE(contents_of(folder / "parts/checkpoints/step-20/rank-1.safetensors") ==
              contents_of(folder / "whole/checkpoints/step-20/rank-1.safetensors"));
}

TEST_F(Train, ResumesOnOtherRanksWithAnotherStrategy) {
  EXPECT_EQ(run(3, training("parts") + Words{"train.stop_after=7", "memory.sharding=on"}).status,
            75);
  expect_same_training(train(2, "parts", {"memory.offload=on"}), train(0, "whole"));
}

TEST_F(Train, RefusesToResumeAsAnotherRun) {
  train(0, "run", {"train.steps=2"});
  const Finished wider = run(0, training("run") + Words{"model.encoder.width=32"});
  EXPECT_EQ(wider.status, 2);
  EXPECT_THAT(wider.log, HasSubstr("model.encoder.width: 24 -> 32"));
  const Finished other = run(0, training("run") + Words{"data.train=" + at("valid.jsonl")});
  EXPECT_EQ(other.status, 2);
  EXPECT_THAT(other.log, HasSubstr("not the data"));
  train(0, "pieces", {"train.steps=1", "tokenizer.kind=bpe", "tokenizer.vocabulary=40"});
  EXPECT_THAT(
      run(0, training("run") + Words{"tokenizer.path=" + at("pieces/checkpoints/step-1")}).log,
      HasSubstr("another tokenizer"));
  EXPECT_THAT(train(0, "run", {"train.steps=3"}), SizeIs(3));
}

TEST_F(Train, StoresGiveTheTrainingOfTheirManifest) {
  const Words prepare = {"prepare", at("train.jsonl"), "--out"};
  ASSERT_EQ(run(3, prepare + Words{at("features"), "--config", at("small.yaml")}).status, 0);
  ASSERT_EQ(run(0, prepare + Words{at("waveforms")}).status, 0);
  const std::vector<Json> expected = train(0, "a");
  expect_same_training(train(0, "b", {"data.train=" + at("features")}), expected, 0);
  expect_same_training(train(0, "c", {"data.train=" + at("waveforms"), "features.dither=0"}),
                       expected);
}

TEST_F(Train, Bf16FollowsFp32) {
  const std::vector<Json> narrow = train(2, "bf16", {"precision=bf16", "memory.sharding=on"});
  const std::vector<Json> full = train(0, "fp32");
  for (size_t i = 0; i < full.size(); ++i) {
    EXPECT_NEAR(narrow.at(i)["loss"].get<double>() / full[i]["loss"].get<double>(), 1, 0.02);
  }
}

// Windows of 2 s start 1.5 s apart, so over a sound that repeats so often they all hear the same,
// whichever batch they are in. An untrained model hears something on most frames.
TEST_F(Train, TranscribesLongFilesInWindows) {
  train(0, "run", {"train.steps=1", "schedule.learning_rate=0"});
  std::vector<float> period =
      data::read_audio(records("train.jsonl")[0]["audio_filepath"].get<std::string>(), 8000);
  period.resize(12000);
  Words command = {
      "transcribe",  at("run"), "device=cpu", "decode.head=ctc", "decode.window_seconds=2",
      "--timestamps"};
  for (const int periods : {3, 4, 100}) {
    std::vector<float> samples;
    for (int i = 0; i < periods; ++i) samples.insert(samples.end(), period.begin(), period.end());
    command.push_back(data::write_audio(at(fmt::format("{}.wav", periods)), samples, 8000));
  }
  folder.write("heard.jsonl", run(0, command).out);
  const std::vector<Json> heard = records("heard.jsonl");
  ASSERT_THAT(heard, SizeIs(3));
  const auto letters = [&](int file) { return std::ssize(heard[file]["text"].get<std::string>()); };
  EXPECT_GT(letters(1), letters(0));
  EXPECT_EQ(letters(2) - letters(0), 97 * (letters(1) - letters(0)));
  EXPECT_NEAR(heard[2]["words"].back()["end"],
              heard[0]["words"].back()["end"].get<double>() + 97 * 1.5, 1e-3);
}

TEST_F(Train, LearnsThenEvaluatesTranscribesAndFineTunes) {
  train(2, "run",
        {"data.train=" + at("valid.jsonl"), "train.steps=400", "batch.seconds=7", "batch.groups=2",
         "schedule.learning_rate=1e-2", "augment.frequency_masks=0", "augment.time_masks=0",
         "tokenizer.kind=bpe", "tokenizer.vocabulary=30", "model.transducer.joint_width=32"});
  const std::vector<Json> clips = records("valid.jsonl");
  const Words eval = {"eval", at("run"), at("valid.jsonl"), "device=cpu", "--json"};
  const Json score = Json::parse(run(0, eval).out);
  EXPECT_LE(score["cer"], 0.2);
  EXPECT_LE(Json::parse(run(0, eval + Words{"decode.head=ctc"}).out)["cer"], 0.2);
  ASSERT_EQ(score["utterances"].size(), clips.size());
  for (size_t i = 0; i < clips.size(); ++i) EXPECT_EQ(score["utterances"][i]["id"], clips[i]["id"]);

  const Finished heard = run(0, {"transcribe", at("run"), clips[0]["audio_filepath"],
                                 clips[1]["audio_filepath"], "device=cpu"});
  EXPECT_EQ(heard.out,
            fmt::format("{}\n{}\n", score["utterances"][0]["hypothesis"].get<std::string>(),
                        score["utterances"][1]["hypothesis"].get<std::string>()));

  const Words wide = {"decode.beam=4"};
  EXPECT_LE(Json::parse(run(0, eval + wide).out)["cer"], 0.2);
  EXPECT_LE(Json::parse(run(0, eval + wide + Words{"decode.head=ctc"}).out)["cer"], 0.2);

  const auto loss_within = [&](const std::string& context) -> double {
    return Json::parse(
        run(0, eval + Words{"model.encoder.attention_context=" + context}).out)["loss"];
  };
  EXPECT_NEAR(loss_within("[500, 500]"), score["loss"], 1e-5);
  EXPECT_GT(loss_within("[0, 0]"), score["loss"].get<double>() + 1e-3);

  const Finished timed = run(0, {"transcribe", at("run"), clips[0]["audio_filepath"],
                                 at("small.yaml"), "device=cpu", "--timestamps"});
  EXPECT_EQ(timed.status, 2);  // For the second file, once the first is printed.
  const size_t line_end = timed.out.find('\n');
  EXPECT_TRUE(Json::parse(timed.out.substr(line_end)).contains("error"));
  const Json first = Json::parse(timed.out.substr(0, line_end));
  EXPECT_EQ(first["text"], score["utterances"][0]["hypothesis"]);
  EXPECT_LT(first["words"].at(0)["start"], first["words"].at(0)["end"]);
  EXPECT_LE(first["words"].back()["end"], 1.3);

  // With no learning rate, a model whose statistics are frozen comes back as it went in.
  const Finished tuned = run(
      2, {"train", (source_folder() / "configs/finetune.yaml").string(), "model.init=" + at("run"),
          "data.train=" + at("valid.jsonl"), "data.valid=" + at("valid.jsonl"), "batch.seconds=5",
          "train.steps=3", "schedule.learning_rate=0", "device=cpu", "--out", at("tuned")});
  ASSERT_EQ(tuned.status, 0) << tuned.log;
  EXPECT_NEAR(records("tuned/validation.jsonl").at(0)["loss"], score["loss"], 1e-4);
}

TEST_F(Train, AnUtteranceTooLongToDecodeIsScoredAsErrors) {
  train(0, "run", {"train.steps=1"});
  write_records("long.jsonl", {{{"audio_filepath", source_folder() / "launch/demo-data/train.opus"},
                                {"duration", 120},
                                {"text", "one two three"}}});
  const Finished finished =
      run(0, {"eval", at("run"), at("long.jsonl"), "device=cpu", "memory.device=1MiB", "--json"});
  const Json score = Json::parse(finished.out);
  EXPECT_EQ(score["undecoded"], 1);
  EXPECT_EQ(score["word_errors"], 3);
  EXPECT_THAT(finished.log, HasSubstr("count as errors"));
}

TEST_F(Train, BadInputGivesStatusTwoAndOneMessage) {
  std::vector<Json> clips = records("valid.jsonl");
  clips[4]["audio_filepath"] = "gone.wav";
  write_records("gone.jsonl", clips);
  folder.write("broken.jsonl", clips[0].dump() + "\n{\"audio_filepath\": \n");
  folder.write("typo.yaml", "train:\n  steps: 1\n  sead: 3\n");
  folder.write("taken/config.yaml", "mine");
  struct Case {
    Words command;
    std::string place, remedy;
  };
  for (const Case& c : std::vector<Case>{
           {training("a") + Words{"batch.second=3"}, "unknown key batch.second", "batch.seconds?"},
           {{"train", at("typo.yaml"), "--out", at("b")}, "typo.yaml:3", "train.seed?"},
           {{"train", at("none.yaml"), "--out", at("c")}, "none.yaml", "Check the path"},
           {{"train", at("small.yaml")}, "--out", "Usage"},
           {training("d") + Words{"data.train=" + at("none.jsonl")}, "none.jsonl",
            "Check the path"},
           {training("e") + Words{"data.train=" + at("broken.jsonl")}, "broken.jsonl:2",
            "data.on_bad=skip"},
           {training("f") + Words{"data.valid=" + at("gone.jsonl")}, "gone.jsonl:5",
            "data.on_bad=skip"},
           {training("g") + Words{"model.init=" + at("none")}, "no such model", "Check the path"},
           {training("h") + Words{"memory.device=100kB"}, "short", "would fit with memory.device="},
           {training("i") + Words{"memory.device=[1GB,1GB]"}, "2 sizes for 3 ranks",
            "Give one size"},
           {training("j") + Words{"drill.oom=3@1"}, "drill.oom=3@1", "count from 0"},
           {training("taken"), "config.yaml", "new folder"},
           {{"trian"}, "unknown command", "train?"}}) {
    const Finished finished = run(3, c.command);
    EXPECT_EQ(finished.status, 2) << finished.log;
    EXPECT_EQ(finished.mentions(" error: "), 1) << finished.log;
    EXPECT_THAT(finished.log, AllOf(HasSubstr(c.place), HasSubstr(c.remedy)));
  }
  EXPECT_EQ(contents_of(folder / "taken/config.yaml"), "mine");
}

TEST_F(Train, DamagedDataEndsTheRunInOrderAndLosesNoStep) {
  ASSERT_EQ(
      run(0, {"prepare", at("train.jsonl"), "--config", at("small.yaml"), "--out", at("store")})
          .status,
      0);
  const std::string shard = "store/" + data::shard_file(0);
  const std::string whole = contents_of(folder / shard);
  const auto damage = [&] {
    folder.write(shard, std::string(whole).replace(whole.size() / 2, 8, 8, 'x'));
  };
  damage();
  const Words overrides = {"data.train=" + at("store"), "batch.seconds=2", "train.steps=30"};
  const Finished finished = run(2, training("run") + overrides);
  EXPECT_EQ(finished.status, 2);
  EXPECT_EQ(finished.mentions(" error: "), 1) << finished.log;
  EXPECT_EQ(finished.mentions("MPI_ABORT"), 0);
  EXPECT_TRUE(fs::exists(
      folder / fmt::format("run/checkpoints/step-{}", records("run/metrics.jsonl").size())));
  folder.write(shard, whole);
  expect_same_training(train(2, "run", overrides), train(2, "clean", overrides), 0);

  // A validation that fails is made up for.
  const Words validated = {"data.valid=" + at("store"), "train.steps=2"};
  damage();
  EXPECT_EQ(run(2, training("late") + validated).status, 2);
  folder.write(shard, whole);
  train(2, "late", validated);
  EXPECT_THAT(records("late/validation.jsonl"), SizeIs(1));
}

TEST_F(Train, ADamagedCheckpointIsNamed) {
  train(0, "run", {"train.steps=1"});
  const std::string name = "run/checkpoints/step-1/rank-0.safetensors";
  std::string bytes = contents_of(folder / name);
  bytes[bytes.size() - 9] ^= 1;
  folder.write(name, bytes);
  const Finished finished = run(0, {"eval", at("run"), at("valid.jsonl"), "device=cpu"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.log, AllOf(HasSubstr("rank-0.safetensors"), HasSubstr("checksum")));
}

}  // namespace
}  // namespace headroom::test
