#include <csignal>

#include "base/stopwatch.h"
#include "checkpoint/format.h"
#include "checkpoint/retention.h"
#include "data/store/corpus.h"
#include "io/names.h"
#include "tests/integration/faults/failing_disk.h"
#include "tests/support/program/job.h"

// The faults that cost the most, each by name, and the other ways for files to mislead a run.
namespace headroom::test {
namespace {

using checkpoint::saved_steps;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class BadFiles : public FailingDisk {
 protected:
  // Each is "KIND ACTION RANK".
  Words incidents_of(const std::string& name) const {
    Words found;
    for (const Json& each : records(name + "/incidents.jsonl")) {
      found.push_back(fmt::format("{} {} {}", each["kind"].get<std::string>(),
                                  each["action"].get<std::string>(), each["rank"].get<int>()));
    }
    return found;
  }
};

TEST_F(BadFiles, APassingErrorIsAnIncident) {
  const Faulted faulted = run_with({.call = "fsync", .path = "metrics.jsonl"}, training("run"));
  ASSERT_EQ(faulted.status, 0) << faulted.log;
  EXPECT_THAT(incidents_of("run"), ElementsAre("io retried 0"));
  EXPECT_EQ(records("run/metrics.jsonl").size(), 3);
}

TEST_F(BadFiles, ALastingErrorIsWaitedForAndCostsNoScoreOrCheckpoint) {
  pause_with_an_old_best("run");
  const std::string scores = contents_of(folder / "run/validation.jsonl");
  for (const char* path : {"validation.jsonl", "step-2/rank-0", "/shard-"}) {
    const Stopwatch waited;
    const Faulted faulted =
        run_with({.lasts = "path", .call = "read", .path = path, .retry_seconds = 0.5},
                 brief_training("run"));
    EXPECT_EQ(faulted.status, 76) << faulted.log;
    EXPECT_GE(waited.seconds(), 0.5);
    EXPECT_THAT(faulted.log, AllOf(HasSubstr(path), HasSubstr("Input/output error")));
    EXPECT_EQ(incidents_of("run").back(), "io stopped 0");
    EXPECT_THAT(saved_steps(folder / "run"), ElementsAre(1, 2));
    EXPECT_EQ(contents_of(folder / "run/validation.jsonl"), scores);
  }
}

TEST_F(BadFiles, TheLockAndTheNotesOfAStartAreWaitedForLikeAnyFile) {
  for (const auto& [call, path] : {std::pair{"open", "live/lock"},
                                   {"write", "live/holder"},
                                   {"write", "/state"},
                                   {"read", "/state"},
                                   {"write", "/rank-0"}}) {
    fs::remove_all(folder / "run");
    const Faulted faulted = run_with({1, "path", call, path, 0.01}, training("run"));
    EXPECT_EQ(faulted.status, 76) << path << faulted.log;
    EXPECT_THAT(faulted.log, HasSubstr("trying again for up to 0.01 s")) << path;
    EXPECT_EQ(steps_of("run"), 0) << path;
  }
}

TEST_F(BadFiles, AnOldCheckpointThatWillNotGoKeepsNoOther) {
  const Faulted faulted = run_with({.lasts = "all", .call = "remove", .path = "step-1.old"},
                                   training("run") + Words{"train.steps=5"});
  EXPECT_EQ(faulted.status, 0) << faulted.log;
  EXPECT_THAT(faulted.log, testing::ContainsRegex("cannot remove .*step-1"));
  const fs::path checkpoints = folder / "run/checkpoints";
  EXPECT_THAT(io::list(checkpoints),
              ElementsAre(checkpoints / "step-1.old.partial", checkpoints / "step-5"));
}

TEST_F(BadFiles, SubmitTakesAScriptThatItCannotLookUpForNoAnswer) {
  Words command = training("run") + Words{"--nodes=1", "--dry-run"};
  command.front() = "submit";
  EXPECT_EQ(run_with({1, "once", "stat", "job.sbatch"}, command).status, 0);
  EXPECT_EQ(run_with({1, "path", "stat", "job.sbatch"}, command).status, 76);
}

TEST_F(BadFiles, ARunIsNotFinishedWithoutItsRecords) {
  for (const char* path : {"incidents.jsonl", "ranks.json", "tensorboard/"}) {
    fs::remove_all(folder / "run");
    // The first write only cuts the file.
    const Faulted faulted =
        run_with({2, "all", "write", path}, training("run") + Words{"drill.oom=0@2"});
    EXPECT_EQ(faulted.status, 76) << faulted.log;
    EXPECT_THAT(saved_steps(folder / "run"), ElementsAre(3)) << path;
    EXPECT_FALSE(fs::exists(folder / "run/finished")) << path;
  }
}

TEST_F(BadFiles, ARunGoesOnWithoutACheckpointOnlyIfALaterOneStandsInForIt) {
  const Fault fault{.lasts = "all", .call = "write", .path = "step-1."};
  EXPECT_EQ(run_with(fault, training("passing") + Words{"checkpoint.keep=2"}).status, 0);
  EXPECT_EQ(run_with(fault, training("kept") + Words{"checkpoint.keep=3"}).status, 76);
  EXPECT_EQ(run_with(fault, brief_training("best")).status, 76);
}

TEST_F(BadFiles, ASecondTryAtACheckpointCopesWithWhatTheFirstLeft) {
  // The stop saves step 1 again, whose folder has its name already, but has not been flushed.
  const Words command = training("run") + Words{"drill.oom=0@2", "memory.on_oom=stop"};
  Fault fault{0, "path", "fsync", "checkpoints"};
  const Words flushes = run_with(fault, command).calls;
  fault.at = static_cast<int>(std::ranges::find(flushes, "fsync " + at("run/checkpoints")) -
                              flushes.begin() + 1);
  fs::remove_all(folder / "run");
  const Faulted faulted = run_with(fault, command);
  EXPECT_EQ(faulted.status, 76) << faulted.log;

  const fs::path saved = checkpoint::checkpoint_path(folder / "run", 1);
  Json index = Json::parse(contents_of(saved / checkpoint::format::kIndexFile));
  index.erase("files");
  checkpoint::format::write_index(saved, index);
  EXPECT_NO_THROW(checkpoint::Checkpoint{saved});
}

TEST_F(BadFiles, AnotherRanksLastSaveEndsWithStatus76) {
  const Faulted faulted =
      run_with({.lasts = "all", .call = "write", .path = "rank-1.safetensors"}, training("run"), 2);
  EXPECT_EQ(faulted.status, 76) << faulted.log;
  EXPECT_EQ(steps_of("run"), 3);  // The saves before it did not stop the run.
  EXPECT_THAT(incidents_of("run"),
              AllOf(Contains("io reported 1"), Contains("checkpoint stopped 0")));
}

TEST_F(BadFiles, AudioThatCannotBeReadIsNeitherCutNorSkipped) {
  for (const char* name : {"piped.flac", "no-length.mp3", "tone.ogg"}) {
    fs::copy(source_folder() / "tests/unit/sources/samples/audio" / name, folder / name);
    write_records("one.jsonl", {{{"audio_filepath", at(name)}, {"text", "a"}}});
    const Words command = {"prepare", at("one.jsonl"), "--out", at("store"), "data.on_bad=skip"};
    const Faulted clean = run_with({.at = 0, .call = "read", .path = name}, command);
    ASSERT_EQ(clean.status, 0) << clean.log;
    fs::remove_all(folder / "store");
    for (int call = 1; call <= std::ssize(clean.calls); ++call) {
      const Faulted faulted = run_with({call, "path", "read", name}, command);
      EXPECT_EQ(faulted.status, 76) << name << " " << call << faulted.log;
    }
  }
}

TEST_F(BadFiles, ABlankOrDamagedLineOfScoresCostsNoCheckpoint) {
  pause_with_an_old_best("sound");
  const std::string scores = contents_of(folder / "sound/validation.jsonl");
  for (const std::string& damaged : {"\n" + scores, "#" + scores}) {
    fs::remove_all(folder / "run");
    fs::copy(folder / "sound", folder / "run",
             fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    folder.write("run/validation.jsonl", damaged);
    const Finished finished = run(0, brief_training("run"));
    ASSERT_EQ(finished.status, 0) << finished.log;
    EXPECT_THAT(contents_of(folder / "run/validation.jsonl"), testing::StartsWith(damaged));
    EXPECT_THAT(saved_steps(folder / "run"), Contains(1));
  }
}

TEST_F(BadFiles, TheScoresAreNotReadAgainAtEachValidation) {
  const auto opens = [&](const std::string& name, const std::string& steps) {
    const Fault watch{.at = 0, .call = "open", .path = "validation.jsonl"};
    return run_with(watch, brief_training(name) + Words{steps}).calls.size();
  };
  const size_t few = opens("short", "train.steps=2");
  EXPECT_GT(few, 0);
  EXPECT_EQ(opens("long", "train.steps=6"), few);
}

TEST_F(BadFiles, AShardThatIsReplacedInMidRunIsRefused) {
  std::vector<Json> clips = records("train.jsonl");
  for (Json& clip : clips) clip["text"] = std::string(clip["text"].get<std::string>().size(), 'x');
  write_records("other.jsonl", clips);
  for (const std::string name : {"train", "other"})
    ASSERT_EQ(run(0, {"prepare", at(name + ".jsonl"), "--out", at(name)}).status, 0);
  const std::string shard = "train/shard-00000.h5";
  const std::string own = contents_of(folder / shard);
  const std::string other = contents_of(folder / "other/shard-00000.h5");
  ASSERT_EQ(own.size(), other.size());

  const data::Corpus unopened({folder / "train"}, {}), mended({folder / "train"}, {});
  write_file(folder / shard, own);
  EXPECT_FALSE(mended.waveform(0).empty());
  folder.write(shard, other);  // In place, under a reader that has it open.
  EXPECT_THAT(refusal_of([&] { mended.waveform(0); }), HasSubstr("replaced"));
  write_file(folder / shard, other);
  EXPECT_THAT(refusal_of([&] { unopened.waveform(0); }), HasSubstr("replaced"));
}

TEST_F(BadFiles, AJobSavesNothingIntoTheRunThatReplacedItsOwn) {
  Job old(1, training("run") + Words{"train.steps=100000", "checkpoint.every_steps=0"});
  ASSERT_TRUE(old.reaches([&] { return steps_of("run") > 5; }));
  old.signal(0, SIGSTOP);
  fs::remove_all(folder / "run");
  train(0, "run");
  old.signal(0, SIGUSR1);
  old.signal(0, SIGCONT);
  const Finished finished = old.finish();
  EXPECT_EQ(finished.status, 1) << finished.log;
  EXPECT_THAT(finished.log, HasSubstr("was removed, or taken over"));
  EXPECT_THAT(saved_steps(folder / "run"), ElementsAre(3));
}

TEST_F(BadFiles, AnotherProgramsRunFolderIsLeftAlone) {
  make_folder(folder / "theirs");
  folder.write("theirs/config.yaml", "precious");
  for (const char* marker : {R"({"format_version": 1, "tool": "x"})", R"({"format_version": 0})"}) {
    folder.write("theirs/run.json", marker);
    const Finished finished = run(0, training("theirs"));
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.log, HasSubstr("this is no run folder"));
    EXPECT_EQ(contents_of(folder / "theirs/config.yaml"), "precious");
  }
}

TEST_F(BadFiles, EvalFallsBackFromADamagedCheckpointButNotFromAnUnreadableOne) {
  train(0, "run", {"checkpoint.keep=2"});
  const auto eval = [&](const std::string& model) {
    return Words{"eval", at(model), at("valid.jsonl"), "device=cpu"};
  };
  EXPECT_EQ(run_with({1, "path", "read", "step-3/rank-0"}, eval("run")).status, 76);

  const std::string weights = "run/checkpoints/step-3/rank-0.safetensors";
  const formats::SafetensorsReader file(folder / weights);
  std::string bytes = contents_of(folder / weights);
  bytes.at(file.entries().lower_bound("weights/")->second.position) ^= 1;
  folder.write(weights, bytes);
  const Finished finished = run(0, eval("run"));
  EXPECT_EQ(finished.status, 0) << finished.log;
  EXPECT_THAT(finished.log, HasSubstr("step 3 is damaged; falling back to step 2"));
  EXPECT_EQ(finished.out, run(0, eval("run/checkpoints/step-2")).out);
  EXPECT_THAT(saved_steps(folder / "run"), ElementsAre(2, 3));
}

}  // namespace
}  // namespace headroom::test
