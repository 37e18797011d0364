#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>

#include "tests/support/program/job.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class StartUp : public Program {
 protected:
  // Two ranks with a command each, in the working directories "a" and "b".
  Finished run_apart(const Words& first, const Words& second) const {
    make_folder(folder / "a");
    make_folder(folder / "b");
    return execute(launcher(1) + Words{"--wdir", at("a")} + first +
                   Words{":", "-n", "1", "--wdir", at("b")} + second);
  }
  static void expect_refusal(const Finished& finished, const std::string& cause,
                             const std::string& remedy) {
    EXPECT_EQ(finished.status, 2) << finished.log;
    EXPECT_EQ(finished.mentions(" error: "), 1) << finished.log;
    EXPECT_THAT(finished.log, AllOf(HasSubstr(cause), HasSubstr(remedy)));
  }
};

TEST_F(StartUp, RefusesTasksThatEachBelieveToBeAlone) {
  expect_refusal(execute(Words{"env", "SLURM_STEP_NUM_TASKS=4", PROGRAM} + training("run")),
                 "rank 0 of 1", "--mpi=pmix");
  expect_refusal(
      execute(launcher(1) + Words{"env", "OMPI_COMM_WORLD_SIZE=4", PROGRAM} + training("run")),
      "rank 0 of 1", "the mpirun of the MPI");
  EXPECT_FALSE(fs::exists(folder / "run"));
}

TEST_F(StartUp, RefusesRanksWithAnotherConfig) {
  const Words command = Words{PROGRAM} + training("run");
  expect_refusal(run_apart(command, command + Words{"train.seed=5"}), "train.seed is `5`",
                 "same arguments");
  EXPECT_EQ(run_apart(command, command + Words{"train.threads=2"}).status, 0);
}

TEST_F(StartUp, RefusesRanksWithAnotherBuild) {
  const fs::path other = folder.write("other", contents_of(PROGRAM) + "\n");
  fs::permissions(other, fs::perms::owner_all);
  expect_refusal(run_apart(Words{PROGRAM} + training("run"), Words{other} + training("run")),
                 "on rank 1", "another build");
}

TEST_F(StartUp, RefusesRanksWithOtherData) {
  std::vector<Json> clips = records("train.jsonl");
  write_records("a/data.jsonl", clips);
  clips[0]["text"] = "another";
  write_records("b/data.jsonl", clips);
  for (const std::string host : {"a", "b"})
    ASSERT_EQ(run(0, {"prepare", at(host + "/data.jsonl"), "--out", at(host + "/store")}).status,
              0);
  // As on a node with a disk of its own.
  const Words seeing_b_as_a = {
      "unshare", "--mount", "sh", "-c", R"(mount --bind "$0/b" "$0/a" && exec "$@")", at("")};
  if (execute(seeing_b_as_a + Words{"true"}).status != 0) GTEST_SKIP() << "mounting needs root";
  for (const std::string data : {"store", "data.jsonl"}) {
    const Words command =
        Words{PROGRAM} + training("run-" + data) + Words{"data.train=" + at("a/" + data)};
    expect_refusal(run_apart(command, seeing_b_as_a + command), "sees other data",
                   "all nodes share");
  }
}

TEST_F(StartUp, RefusesARunFolderThatARankCannotSee) {
  const Words command = {PROGRAM,
                         "train",
                         at("small.yaml"),
                         "data.train=" + at("train.jsonl"),
                         "cluster.timeout_seconds=4",
                         "--out",
                         "/proc/self/cwd/run"};
  expect_refusal(run_apart(command, command), "does not see the folder", "all nodes share");
}

TEST_F(StartUp, RefusesARunFolderThatALiveJobUses) {
  const Words command = training("run") + Words{"train.steps=100000"};
  Job first(1, command);
  ASSERT_TRUE(first.reaches([&] { return steps_of("run") > 0; }));
  expect_refusal(run(2, command), "a live job is using this run folder", "End that job");
  first.signal(0, SIGUSR1);
  EXPECT_EQ(first.finish().status, 75);
  const std::vector<Json> steps = records("run/metrics.jsonl");
  EXPECT_EQ(steps.back()["step"], steps.size());
}

TEST_F(StartUp, ADeadImportsLockDoesNotHoldTheStore) {
  SKIP_UNLESS_LONG();
  make_folder(folder / "store/unfinished-import");
  // As NFS keeps it.
  const int kept =
      open(at("store/unfinished-import/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  ASSERT_EQ(flock(kept, LOCK_EX), 0);
  const Finished finished = run(0, {"prepare", at("train.jsonl"), "--out", at("store")});
  close(kept);
  EXPECT_EQ(finished.status, 0) << finished.log;
}

class Ranks : public Program {
 protected:
  static Finished start(const Words& words) {
    return execute(Words{source_folder() / "launch/ranks"} + words);
  }
};

TEST_F(Ranks, TrainsOnTheHostsOfAFileAsPeopleSaveIt) {
  const fs::path hosts =
      folder.write("my hosts", "\xEF\xBB\xBF# the lab\r\n\r\n localhost  slots=3 # here\r\n");
  const Finished finished = start(Words{"--hostfile", hosts, PROGRAM} + training("run"));
  EXPECT_EQ(finished.status, 0) << finished.log;
  EXPECT_TRUE(fs::exists(folder / "run/checkpoints/step-20/rank-2.safetensors"));

  const Finished refused =
      start({"--hostfile", folder.write("bad", "localhost\n-x $(id)\n"), "true"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.log, HasSubstr("bad:2"));
}

// ssh would give the other hosts a bare environment.
TEST_F(Ranks, PassesTheProgramsOwnVariablesOn) {
  fs::permissions(folder.write("mpirun", "#!/bin/sh\necho \"$@\"\n"), fs::perms::owner_all);
  // Under this name it does not put the checkout's own tools on the path.
  fs::copy(source_folder() / "launch/ranks", folder / "headroom-ranks");
  const Finished finished =
      execute({"env", fmt::format("PATH={}:{}", folder.path().string(), std::getenv("PATH")),
               "HEADROOM_IO_RETRY_SECONDS=200", at("headroom-ranks"), "true"});
  EXPECT_THAT(finished.out, HasSubstr("-x HEADROOM_IO_RETRY_SECONDS")) << finished.log;
}

TEST_F(Ranks, GivesEachRankCoresOfItsOwn) {
  const int cores = std::stoi(execute({"env", "-u", "OMP_NUM_THREADS", "nproc"}).out);
  if (cores < 2) GTEST_SKIP() << "one core cannot be divided";
  const Finished finished = start({"-n", "2", "grep", "Cpus_allowed_list", "/proc/self/status"});
  std::istringstream words(finished.out);
  std::string label;
  std::string first;
  std::string second;
  ASSERT_TRUE(words >> label >> first >> label >> second) << finished.log;
  EXPECT_NE(first, second);
}

}  // namespace
}  // namespace headroom::test
