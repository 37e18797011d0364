#include "base/process.h"
#include "tests/support/program/program.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Submit : public Program {
 protected:
  Finished dry_run(const Words& more, const std::string& name = "run") const {
    return run(0, Words{"submit", at("small.yaml"), "data.train=" + at("train.jsonl"), "--out",
                        at(name), "--dry-run"} +
                      more);
  }
};

TEST_F(Submit, PlansAndAsksForTheRanksItPlanned) {
  const Finished finished = dry_run({"device=auto", "memory.device=22GiB", "--nodes=3",
                                     "--gpus-per-node=4", "--", "--time=1:00:00"});
  ASSERT_EQ(finished.status, 0) << finished.log;
  EXPECT_THAT(
      finished.out,
      AllOf(
          HasSubstr("#SBATCH --nodes=3\n#SBATCH --ntasks-per-node=4\n#SBATCH --gpus-per-node=4\n"),
          HasSubstr("#SBATCH --mem="), HasSubstr(" device=cuda "), HasSubstr(" --time=1:00:00 ")));
  EXPECT_FALSE(fs::exists(folder / "run"));
}

TEST_F(Submit, TakesStores) {
  ASSERT_EQ(
      run(0, {"prepare", at("train.jsonl"), "--config", at("small.yaml"), "--out", at("store")})
          .status,
      0);
  const Finished finished =
      dry_run({"--nodes=2", "data.train=" + at("store"), "data.valid=" + at("store")});
  EXPECT_EQ(finished.status, 0) << finished.log;
  EXPECT_EQ(dry_run({"--nodes=2", "data.valid=" + at("store"), "features.mel_bins=16"}).status, 2);
}

TEST_F(Submit, RefusesAJobThatCouldNotRun) {
  for (const auto& [words, cause] : std::vector<std::pair<Words, std::string>>{
           {{"--nodes=2", "memory.device=100kB"}, "would fit with memory.device="},
           {{"--nodes=2", "--gpus-per-node=8", "device=cuda"}, "memory.device"},
           {{"--nodes=1", "data.train=" + at("none.jsonl")}, "none.jsonl"},
           {{"--nodes=1", "data.valid=" + at("none.jsonl")}, "none.jsonl"},
           {{"--nodes=1", "--gpus-per-node=2", "--ranks-per-node=4", "device=auto"}, "share"},
           {{"--nodes=1", "--", "-N4"}, "-N"},
           {{"--nodes=0"}, "--nodes"},
           {{"--nodes=1", "--script", at("small.yaml")}, "no batch script"}}) {
    const Finished finished = dry_run(words);
    EXPECT_EQ(finished.status, 2) << shell_words(words);
    EXPECT_THAT(finished.log, HasSubstr(cause));
    EXPECT_EQ(finished.out, "");
  }
}

TEST_F(Submit, RefusesToResumeAsAnotherRun) {
  train(0, "run", {"train.steps=1"});
  EXPECT_EQ(dry_run({"--nodes=4"}).status, 0);
  EXPECT_THAT(dry_run({"--nodes=4", "model.encoder.width=32"}).log, HasSubstr("24 -> 32"));
}

TEST_F(Submit, AsksForMoreMemoryThanThePlanMayFill) {
  const Finished finished = dry_run(
      {"device=auto", "memory.device=22GiB", "memory.host=4GiB", "--nodes=1", "--gpus-per-node=1"});
  ASSERT_THAT(finished.out, HasSubstr("--mem=")) << finished.log;
  EXPECT_GT(std::stoi(finished.out.substr(finished.out.rfind("--mem=") + 6)), 4096);
}

TEST_F(Submit, OverwritesOnlyItsOwnScript) {
  const std::string printed = dry_run({"--nodes=1"}).out;
  const std::string own = printed.substr(0, printed.rfind("\n# sbatch "));
  const std::string of_first_release = own.substr(0, own.rfind("# Written by"));
  make_folder(folder / "run");
  for (const auto& [script, status] : {std::pair{own, 0},
                                       {of_first_release, 0},
                                       {own + "echo mine\n", 2},
                                       {"#!/bin/sh\necho mine\n", 2}}) {
    folder.write("run/job.sbatch", script);
    const Finished finished = dry_run({"--nodes=2"});
    EXPECT_EQ(finished.status, status) << finished.log;
    EXPECT_EQ(finished.mentions("job.sbatch: submit would overwrite"), status / 2);
  }
}

TEST_F(Submit, UsersTextStaysText) {
  const std::string name = "it's a $(touch x) `run`\n#SBATCH --wrap=\"é\" %j";
  const fs::path site =
      folder.write("site.sbatch",
                   "\xEF\xBB\xBF#!/bin/bash\r\n#SBATCH -p gpu\r\nprintf '%s|' \"$@\"\r\nexit\r\n");
  const Finished finished = dry_run({"--nodes=1", "--script", site}, name);
  ASSERT_EQ(finished.status, 0) << finished.log;
  EXPECT_EQ(
      execute({"bash", folder.write("job", finished.out)}).out,
      fmt::format("{}|data.train={}|--out|{}|", at("small.yaml"), at("train.jsonl"), at(name)));
}

}  // namespace
}  // namespace headroom::test
