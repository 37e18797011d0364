#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Data : public Program {
 protected:
  static Json stats(const Words& arguments) { return json_of(Words{"stats"} + arguments); }

  // Starts the program, and kills it when `store` has this many shards, wherever they lie.
  void kill_at(Words arguments, const fs::path& store, int shards) const {
    arguments.insert(arguments.begin(), PROGRAM);
    std::vector<char*> words;
    for (std::string& word : arguments) words.push_back(word.data());
    words.push_back(nullptr);
    pid_t process = 0;
    ASSERT_EQ(posix_spawn(&process, PROGRAM, nullptr, nullptr, words.data(), environ), 0);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    for (int found = 0; found < shards && std::chrono::steady_clock::now() < deadline;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      found = 0;
      std::error_code moved;
      for (fs::recursive_directory_iterator file(store, moved), end; file != end;
           file.increment(moved)) {
        found += file->path().extension() == ".h5";
      }
    }
    kill(process, SIGKILL);
    waitpid(process, nullptr, 0);
  }

  // The training clips, with missing, empty and corrupt audio at the end of them.
  void write_flawed_manifest() const {
    folder.write("empty.wav", "");
    folder.write("corrupt.wav", "RIFF, and nothing else");
    std::vector<Json> lines = records("train.jsonl");
    for (const char* file : {"missing.wav", "empty.wav", "corrupt.wav"}) {
      lines.push_back({{"audio_filepath", file}, {"text", "one"}});
    }
    write_records("flawed.jsonl", lines);
  }
};

TEST_F(Data, AKilledImportGoesOnWithOtherRanks) {
  const std::vector<Json> clips = records("train.jsonl");
  std::vector<Json> lines;
  for (int i = 0; i < 30; ++i) lines.insert(lines.end(), clips.begin(), clips.end());
  write_records("many.jsonl", lines);
  const Words prepare = {"prepare", at("many.jsonl"), "--config", at("small.yaml"), "--out"};
  const Words in_pieces = prepare + Words{at("killed"), "--shard-size", "50KiB"};
  for (const int shards : {2, 9}) kill_at(in_pieces, folder / "killed", shards);
  const Finished unfinished = run(0, {"stats", at("killed")});
  EXPECT_EQ(unfinished.status, 2);
  EXPECT_THAT(unfinished.log, HasSubstr("not a finished store"));

  const Finished resumed = run(2, in_pieces);
  EXPECT_EQ(resumed.status, 0);
  EXPECT_THAT(resumed.log, HasSubstr("going on with"));
  ASSERT_EQ(run(0, prepare + Words{at("whole")}).status, 0);
  EXPECT_EQ(stats({at("killed")}), stats({at("whole")}));
  EXPECT_EQ(stats({at("killed")}), stats({at("many.jsonl")}));
}

TEST_F(Data, BadAudioInOneRanksShareLeavesTheRanksInStep) {
  write_flawed_manifest();
  const Words flawed = {"data.train=" + at("flawed.jsonl"), "train.steps=2"};
  const Finished stopped = run(2, training("flawed") + flawed);
  EXPECT_EQ(stopped.status, 2);
  for (const int line : {49, 50, 51}) {
    EXPECT_EQ(stopped.mentions(fmt::format("flawed.jsonl:{}: ", line)), 1) << stopped.log;
  }
  expect_same_training(train(2, "flawed", flawed + Words{"data.on_bad=skip"}),
                       train(0, "clean", {"train.steps=2"}));
  EXPECT_EQ(records("flawed/prepared/train-0/rejects.jsonl").size(), 3);
}

TEST_F(Data, StatsAndEvalSayWhatTheyLeaveOut) {
  write_flawed_manifest();
  const Finished found = run(0, {"stats", at("flawed.jsonl")});
  EXPECT_EQ(found.status, 2);
  EXPECT_THAT(found.out, HasSubstr("48 utterances"));
  EXPECT_THAT(found.log, AllOf(HasSubstr("flawed.jsonl:49: "), HasSubstr("flawed.jsonl:51: ")));
  EXPECT_EQ(stats({at("flawed.jsonl"), "data.on_bad=skip"})["skipped"], 3);

  train(0, "run", {"train.steps=1"});
  const Words eval = {"eval", at("run"), "--json"};
  EXPECT_EQ(run(0, eval + Words{at("flawed.jsonl")}).status, 2);
  const Finished skipping = run(0, eval + Words{at("flawed.jsonl"), "data.on_bad=skip"});
  EXPECT_EQ(Json::parse(skipping.out)["skipped"], 3);
  EXPECT_THAT(skipping.log, HasSubstr("flawed.jsonl:50: "));
  run(0, {"prepare", at("flawed.jsonl"), "data.on_bad=skip", "--out", at("store")});
  const Finished stored = run(0, eval + Words{at("store")});
  EXPECT_EQ(Json::parse(stored.out)["skipped"], 3);
  EXPECT_THAT(stored.log, HasSubstr("leave out 3 bad entries"));
}

TEST_F(Data, EmptyTranscriptsTrainUnlessAllAreEmpty) {
  std::vector<Json> lines = records("valid.jsonl");
  lines[0]["text"] = "";
  write_records("train.jsonl", lines);
  const Finished some = run(0, training("some") + Words{"train.steps=1"});
  EXPECT_THAT(some.log, HasSubstr("1 of the utterances had an empty transcript"));
  EXPECT_EQ(records("some/metrics.jsonl").at(0)["skipped_seconds"], 0);

  for (Json& line : lines) line["text"] = "";
  write_records("train.jsonl", lines);
  const Finished all = run(0, training("all"));
  EXPECT_EQ(all.status, 2);
  EXPECT_THAT(all.log, HasSubstr("every transcript is empty"));
}

TEST_F(Data, UnknownCharactersStopTrainingIfCommonAndAreShownInScoring) {
  train(0, "run", {"train.steps=1"});
  std::vector<Json> lines = records("valid.jsonl");
  for (Json& line : lines) line["text"] = "ÑO";
  write_records("upper.jsonl", lines);
  const Finished tuning = run(
      0, training("tuned") + Words{"model.init=" + at("run"), "data.train=" + at("upper.jsonl")});
  EXPECT_EQ(tuning.status, 2);
  EXPECT_THAT(tuning.log, HasSubstr("'Ñ' (U+00D1) x7"));
  const Finished scoring = run(0, {"eval", at("run"), at("upper.jsonl")});
  EXPECT_EQ(scoring.status, 0);
  EXPECT_THAT(scoring.log, HasSubstr("'Ñ' (U+00D1) x7"));
  const Finished validating =
      run(0, training("validated") + Words{"train.steps=1", "data.valid=" + at("upper.jsonl")});
  EXPECT_EQ(validating.status, 0);
  EXPECT_THAT(validating.log, HasSubstr("'Ñ' (U+00D1) x7"));
}

TEST_F(Data, ARunKeepsItsTrainingAudioAndRenewsItsValidationAudio) {
  const Words keys = {"data.valid=" + at("valid.jsonl"), "train.steps=2"};
  ASSERT_EQ(run(0, training("run") + keys + Words{"train.stop_after=1"}).status, 75);
  fs::copy_file(at("clip 9.wav"), at("clip 0.wav"), fs::copy_options::overwrite_existing);
  const Finished resumed = run(0, training("run") + keys);
  EXPECT_EQ(resumed.status, 0) << resumed.log;
  EXPECT_EQ(resumed.mentions("clip 0.wav changed"), 1);
  EXPECT_THAT(resumed.log, HasSubstr("prepared 7 utterances"));
}

}  // namespace
}  // namespace headroom::test
