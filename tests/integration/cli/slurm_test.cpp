#include <thread>

#include "base/process.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "checkpoint/retention.h"
#include "tests/support/program/job.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kInside = "HEADROOM_TEST_CLUSTER";
constexpr int kNoCluster = 77;

// Runs the present test again, on the login host of a private cluster.
void repeat_on_cluster(int nodes = 2) {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  const Finished finished =
      execute({"env", fmt::format("HEADROOM_TEST_NODES={}", nodes),
               source_folder() / "tests/integration/slurm/with-cluster", "env",
               "OMPI_MCA_btl=self,vader,tcp", fmt::format("{}=1", kInside),
               fs::read_symlink("/proc/self/exe"),
               fmt::format("--gtest_filter={}.{}", test.test_suite_name(), test.name())},
              500);
  if (finished.status == kNoCluster) GTEST_SKIP() << finished.log;
  EXPECT_EQ(finished.status, 0) << finished.log;
  fmt::print("{}", finished.out);
}

#define ON_CLUSTER(...) \
  if (std::getenv(kInside) == nullptr) return repeat_on_cluster(__VA_ARGS__)

class Slurm : public Program {
 protected:
  void TearDown() override {
    if (HasFailure() && fs::exists(log_file())) fmt::print("{}", log());
  }

  // The first job of a new cluster is number 1.
  void submit(const Words& overrides, const Words& flags = {}) const {
    Words words =
        training(kRun) + overrides + Words{fmt::format("--nodes={}", nodes), "--"} + flags;
    words.front() = "submit";
    const Finished finished = run(0, words);
    ASSERT_EQ(finished.status, 0) << finished.log;
  }
  static std::string of_job(const std::string& field, const std::string& job = "1") {
    const std::string text = execute({"env", "-u", "SQUEUE_PARTITION", "squeue", "-h",
                                      "--states=all", "-j" + job, "--Format=" + field})
                                 .out;
    return std::string(trim(text));
  }
  static std::string final_state(const std::string& job = "1") {
    std::string state;
    eventually(
        [&] {
          std::this_thread::sleep_for(std::chrono::milliseconds(300));
          state = of_job("State", job);
          return state != "PENDING" && state != "RUNNING" && state != "COMPLETING" &&
                 state != "REQUEUED";
        },
        300);
    return state;
  }
  fs::path log_file() const { return folder / kRun / "slurm.log"; }
  std::string log() const { return contents_of(log_file()); }

  fs::path script(const std::string& name, const std::string& body) const {
    const fs::path path = folder.write(name, "#!/bin/bash\n" + body + "\n");
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }
  // Each rank of the job runs these commands first.
  void before_each_rank(const std::string& commands) const {
    setenv("HEADROOM",
           script("rank", fmt::format("set -- {} \"$@\"\n{}\nexec \"$@\"", shell_words({PROGRAM}),
                                      commands))
               .c_str(),
           1);
  }
  // node2 has a card on its bus, which it cannot use. The others train on their CPUs.
  void lose_the_gpus_of_node2() const {
    before_each_rank(R"(
      export CUDA_VISIBLE_DEVICES=
      [[ $(hostname) != node2 ]] || CUDA_VISIBLE_DEVICES=99 exec unshare --mount sh -c '
        card=/sys/bus/pci/devices/0
        mount -t tmpfs none /sys/bus && mkdir -p $card &&
          echo 0x10de >$card/vendor && echo 0x030200 >$card/class && exec "$@"' - "$@")");
  }
  void go_on_without_node2(const std::string& launcher) const {
    setenv("HEADROOM_LAUNCHER", launcher.c_str(), 1);
    lose_the_gpus_of_node2();
    ASSERT_NO_FATAL_FAILURE(submit({"device=auto", "train.steps=3"}));
    expect_finish_without_node2(1);
    EXPECT_THAT(log(), HasSubstr("node2 has NVIDIA cards"));
  }

  void survive_a_signal_and_a_hang(const std::string& launcher) {
    const Words length = {"train.steps=300", "checkpoint.every_steps=20"};
    setenv("HEADROOM_LAUNCHER", launcher.c_str(), 1);
    ASSERT_NO_FATAL_FAILURE(
        submit(length + Words{"drill.hang=1@290", "cluster.timeout_seconds=5"}));
    ASSERT_TRUE(eventually([&] { return steps_of(kRun) > 0; }));
    ASSERT_EQ(execute({"scancel", "--batch", "--signal=USR1", "1"}).status, 0);
    ASSERT_EQ(final_state(), "COMPLETED");
    EXPECT_EQ(of_job("RestartCnt"), "1");
    EXPECT_THAT(log(),
                AllOf(HasSubstr("node2 is blamed"), HasSubstr("restarting in this allocation")));
    EXPECT_THAT(log(), AllOf(HasSubstr("SIGUSR1 came"), HasSubstr("status 75; requeueing"),
                             ContainsRegex("rank 1 \\(node2\\) has made no progress .* step 290")));
    expect_same_training(records(fmt::format("{}/metrics.jsonl", kRun)), train(2, "whole", length),
                         0);
  }

  void expect_finish_without_node2(int ranks_left) const {
    ASSERT_EQ(final_state(), "COMPLETED");
    EXPECT_EQ(of_job("RestartCnt"), "0");
    EXPECT_EQ(contents_of(folder / kRun / "blamed-1"), "node2\nnode2\n");
    EXPECT_THAT(log(), HasSubstr(fmt::format("going on without node2, on {} of", ranks_left)));
    const Json ranks = records(fmt::format("{}/ranks.json", kRun)).at(0)["ranks"];
    EXPECT_EQ(ranks.size(), ranks_left);
    for (const Json& rank : ranks) EXPECT_NE(rank["host"], "node2");
  }

  int nodes = 2;  // Of the job.
  static constexpr const char* kRun = "the run's 100%j $HOME";
};

TEST_F(Slurm, AJobUnderSrunSurvivesASignalAndAHang) {
  ON_CLUSTER();
  survive_a_signal_and_a_hang("srun");
}

TEST_F(Slurm, AJobUnderMpirunSurvivesASignalAndAHang) {
  SKIP_UNLESS_LONG();
  ON_CLUSTER();
  survive_a_signal_and_a_hang("mpirun");
}

TEST_F(Slurm, KillsAndTheLaunchersOwnStatusesRestartWithoutARequeue) {
  ON_CLUSTER();
  // srun returns 1 for a host's out-of-memory kill, and Open MPI 16 for most of its errors.
  // Step 1 is the script's test of the nodes. In step 2, what is left of step 0 has its last word.
  before_each_rank(R"(case $SLURM_STEP_ID in
    0) echo "$HEADROOM_OUTCOME" >"$0.outcome" && exit 1 ;;
    2) read -r old <"$0.outcome" && echo final 1 >>"$old" && exit 16 ;;
  esac)");
  // Nor can the script count its first restart at once.
  const fs::path tally = folder / kRun / "restarts-1";
  make_folder(tally);
  setenv("HEADROOM_RESTARTS", "5", 1);
  ASSERT_NO_FATAL_FAILURE(submit({"drill.kill=1@5", "checkpoint.every_steps=2", "train.steps=8"}));
  ASSERT_TRUE(eventually([&] {
    return fs::exists(log_file()) && log().find("restarts-1: Is a directory") != std::string::npos;
  }));
  fs::remove(tally);
  ASSERT_TRUE(eventually([&] { return fs::exists(folder / kRun / "drills"); }));
  const Stopwatch since_kill;
  ASSERT_TRUE(eventually([&] { return steps_of(kRun) >= 5; }));
  fmt::print("past the step of the kill after {:.1f} s\n", since_kill.seconds());
  EXPECT_EQ(final_state(), "COMPLETED");
  EXPECT_EQ(of_job("RestartCnt"), "0");
  EXPECT_THAT(log(), HasSubstr("restarting in this allocation"));
}

TEST_F(Slurm, AFailureOfTheRunItselfIsNotTriedAgain) {
  ON_CLUSTER();
  ASSERT_NO_FATAL_FAILURE(submit({"drill.oom=1@2", "memory.on_oom=stop"}));
  EXPECT_EQ(final_state(), "FAILED");
  EXPECT_THAT(log(), AllOf(HasSubstr("memory.on_oom is stop"), Not(HasSubstr("job 1: status"))));
}

TEST_F(Slurm, AJobGoesOnWithoutANodeThatLostItsGpus) {
  ON_CLUSTER();
  go_on_without_node2("srun");
}

TEST_F(Slurm, AJobUnderMpirunGoesOnWithoutANodeThatLostItsGpus) {
  SKIP_UNLESS_LONG();
  ON_CLUSTER();
  go_on_without_node2("mpirun");
}

// The third flip in one start ends it, and counts as one blame.
TEST_F(Slurm, AJobGoesOnWithoutANodeWhoseBitsKeepFlipping) {
  SKIP_UNLESS_LONG();
  ON_CLUSTER(3);
  nodes = 3;
  const Words length = {"train.steps=6", "checkpoint.every_steps=1"};
  ASSERT_NO_FATAL_FAILURE(submit(length + Words{"drill.corrupt=[1@2,1@2,1@2,1@4,1@4,1@4]"}));
  expect_finish_without_node2(2);
  EXPECT_THAT(log(), HasSubstr("the state of rank 1 (node2) differs"));
  expect_same_training(records(fmt::format("{}/metrics.jsonl", kRun)), train(0, "whole", length));
}

#ifdef SIMULATED_PROGRAM
TEST_F(Slurm, AJobGoesOnWithoutANodeWhoseGpuKeepsFailing) {
  SKIP_UNLESS_LONG();
  ON_CLUSTER();
  // That launch is in an early step, after the checks of the start.
  before_each_rank(fmt::format(R"(
    shift && set -- {} "$@"
    export HEADROOM_SIM=links=$(dirname "$0")
    [[ $(hostname) != node2 ]] || HEADROOM_SIM+=' fail=cudaLaunchKernel#2000 fail_with=lost')",
                               shell_words({SIMULATED_PROGRAM})));
  // Both nodes' simulated cards have one serial number, so they count as shared.
  const Words length = {"train.steps=20", "checkpoint.every_steps=1", "batch.seconds=6",
                        "batch.groups=2", "precision=fp32"};
  ASSERT_NO_FATAL_FAILURE(submit(length + Words{"device=cuda", "memory.device=8GiB",
                                                "cluster.share_gpu=true", "--gpus-per-node=1"}));
  expect_finish_without_node2(1);
  EXPECT_THAT(log(), ContainsRegex("on node2, at step [0-9]+, .*CUDA failed"));
  expect_same_training(records(fmt::format("{}/metrics.jsonl", kRun)), train(0, "whole", length));
}
#endif

TEST_F(Slurm, AJobThatNeedsAllItsRanksIsRequeuedWithoutTheNode) {
  SKIP_UNLESS_LONG();
  ON_CLUSTER(4);
  lose_the_gpus_of_node2();
  ASSERT_NO_FATAL_FAILURE(
      submit({"device=auto", "train.steps=3", "memory.device=[1GiB,1GiB]"}, {"--exclude=node3"}));
  ASSERT_EQ(final_state(), "COMPLETED");
  EXPECT_EQ(of_job("RestartCnt"), "1");
  EXPECT_EQ(of_job("NodeList"), "node[1,4]");
}

TEST_F(Slurm, AJobGivesUpWhereNoNodeCanStandIn) {
  SKIP_UNLESS_LONG();
  ON_CLUSTER();
  lose_the_gpus_of_node2();
  ASSERT_NO_FATAL_FAILURE(submit({"device=auto", "memory.device=[1GiB,1GiB]"}));
  EXPECT_EQ(final_state(), "FAILED");
  EXPECT_THAT(log(), HasSubstr("cannot go on without node2"));
}

TEST_F(Slurm, AnArraysLastTaskRequeuesItselfAloneDespiteFiltersAndABusyController) {
  ON_CLUSTER();
  make_folder(folder / "bin");
  script("bin/scontrol", R"([[ $1 == requeue ]] && mkdir "$0.refused" 2>/dev/null && exit 1
    PATH=${PATH#*:} exec scontrol "$@")");
  const fs::path task = script(
      "task",
      fmt::format(
          R"(PATH=$PWD/bin:$PATH exec bash {} small.yaml data.train=train.jsonl train.steps=3 \
           train.stop_after=$SLURM_ARRAY_TASK_ID --out run-$SLURM_ARRAY_TASK_ID)",
          shell_words({source_folder() / "slurm/train.sbatch"})));
  ASSERT_EQ(execute({"env", std::string("HEADROOM=") + PROGRAM, "SQUEUE_PARTITION=other", "sbatch",
                     "--array=0-1", "--mem=1G", "--open-mode=append", "--chdir", at(""), task})
                .status,
            0);
  EXPECT_EQ(final_state("1_1"), "COMPLETED") << contents_of(folder / "slurm-1_1.out");
  EXPECT_EQ(final_state("1_0"), "COMPLETED");
  EXPECT_EQ(of_job("RestartCnt", "1_1"), "1");
  EXPECT_EQ(of_job("RestartCnt", "1_0"), "0");
  EXPECT_TRUE(fs::exists(folder / "bin/scontrol.refused"));
}

TEST_F(Slurm, EachScriptKeepsTheCoresOfCpusPerGpu) {
  SKIP_UNLESS_LONG();
  ON_CLUSTER();
  const fs::path probe = script("probe", R"(echo "$SLURM_CPUS_ON_NODE cores" >&2; exit 2)");
  for (const std::string name : {"train", "prepare", "scaling"}) {
    execute({"env", "HEADROOM=" + probe.string(), "sbatch", "--chdir", at(""), "--output", name,
             "--gpus-per-node=1", "--mem=1G", "--cpus-per-gpu=3",
             source_folder() / "slurm" / (name + ".sbatch"), "--out", "run"});
    ASSERT_TRUE(eventually([&] {
      return fs::exists(folder / name) &&
             contents_of(folder / name).find("cores") != std::string::npos;
    }));
    EXPECT_THAT(contents_of(folder / name), HasSubstr("3 cores"));
  }
}

TEST_F(Slurm, AJobGivesUpAfterRestartsWithoutProgress) {
  ON_CLUSTER();
  setenv("HEADROOM_RESTARTS", "1", 1);
  ASSERT_NO_FATAL_FAILURE(submit({"drill.kill=[1@2,0@3,1@4]"}));
  EXPECT_EQ(final_state(), "FAILED");
  EXPECT_EQ(of_job("RestartCnt"), "1");
  EXPECT_THAT(log(), AllOf(HasSubstr("step 3: rehearsing a kill"), HasSubstr("giving up")));
}

TEST_F(Slurm, ACancelledJobSavesAndStaysCancelled) {
  ON_CLUSTER();
  ASSERT_NO_FATAL_FAILURE(submit({"train.steps=100000"}));
  ASSERT_TRUE(eventually([&] { return steps_of(kRun) > 0; }));
  ASSERT_EQ(execute({"scancel", "1"}).status, 0);
  EXPECT_EQ(final_state(), "CANCELLED");
  EXPECT_THAT(checkpoint::saved_steps(folder / kRun), testing::ElementsAre(steps_of(kRun)));
}

TEST_F(Slurm, TasksThatCannotMeetAreRefused) {
  ON_CLUSTER();
  const Finished finished = execute(Words{"srun", "-N2", "--mpi=none", PROGRAM} + training("run"));
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.log, AllOf(HasSubstr("rank 0 of 1"), HasSubstr("--mpi=pmix")));
}

TEST_F(Slurm, TheOtherScriptsPrepareMeasureAndLabel) {
  ON_CLUSTER();
  const auto sbatch = [&](const char* script, const Words& arguments) {
    return execute(Words{"env", std::string("HEADROOM=") + PROGRAM, "sbatch", "--wait", "-N2",
                         "--chdir", at(""), source_folder() / "slurm" / script} +
                   arguments)
        .status;
  };
  ASSERT_EQ(sbatch("prepare.sbatch", {"train.jsonl", "--out", "store", "--config", "small.yaml"}),
            0)
      << contents_of(folder / "slurm-1.out");
  ASSERT_EQ(sbatch("scaling.sbatch",
                   {"small.yaml", "data.train=store", "--rounds=1", "--repeats=1", "--project=4"}),
            0)
      << contents_of(folder / "slurm-2.out");
  EXPECT_EQ(records("comm-2.json").at(0)["ranks"], 2);
  EXPECT_EQ(records("scaling-2.json").at(0)["weak"].back()["ranks"], 2);
  EXPECT_THAT(contents_of(folder / "scaling-2.html"),
              testing::AllOf(HasSubstr("Scaling, measured"), HasSubstr("PROJECTION"),
                             HasSubstr("Bus bandwidth")));

  train(0, "model", {"train.steps=1"});
  const Words labelling = {"label", "model", "train.jsonl", "--out", "it's labelled.jsonl"};
  ASSERT_EQ(sbatch("decode.sbatch", labelling), 0) << contents_of(folder / "slurm-3.out");
  EXPECT_EQ(records("it's labelled.jsonl").size(), records("train.jsonl").size());
  EXPECT_EQ(sbatch("decode.sbatch", labelling), 2);
}

TEST_F(Slurm, AJobStopsBeforeItsTimeLimitAndIsRequeued) {
  SKIP_UNLESS_LONG();
  ON_CLUSTER();
  // No signal is asked for, so only the program's own clock can tell.
  ASSERT_NO_FATAL_FAILURE(submit({"train.steps=100000"}, {"--time=1", "--signal=B:CONT@1"}));
  ASSERT_TRUE(eventually(
      [&] { return fs::exists(log_file()) && log().find("resuming from") != std::string::npos; },
      200));
  EXPECT_THAT(log(), HasSubstr("time limit drew near"));
}

class DeadNode : public Slurm, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Slurm, DeadNode, testing::Values("node1", "node2"));

TEST_P(DeadNode, DoesNotEndTheRun) {
  SKIP_UNLESS_LONG();
  ON_CLUSTER();
  const Words length = {"train.steps=300", "checkpoint.every_steps=20"};
  ASSERT_NO_FATAL_FAILURE(submit(length + Words{"cluster.timeout_seconds=5"}));
  ASSERT_TRUE(eventually([&] { return steps_of(kRun) > 50; }));
  ASSERT_EQ(execute({"power", "off", GetParam()}).status, 0);
  // sinfo can call such a node mixed, if the job was requeued just before it was marked down.
  const Words ask_reason = {"sinfo", "--noheader", "--Node", "--nodes", GetParam(), "--format=%E"};
  ASSERT_TRUE(eventually([&] { return execute(ask_reason).out.starts_with("Not responding"); }));
  ASSERT_EQ(execute({"power", "on", GetParam()}).status, 0);
  ASSERT_EQ(final_state(), "COMPLETED");
  // The log goes through the first node, so it cannot tell of that one's death.
  EXPECT_EQ(records(fmt::format("{}/incidents.jsonl", kRun)).at(0)["host"], GetParam());
  expect_same_training(records(fmt::format("{}/metrics.jsonl", kRun)), train(2, "whole", length),
                       0);
}

}  // namespace
}  // namespace headroom::test
