// File systems that are slow or stuck, ranks that stop outside training, and MPI's errors.

#include <csignal>

#include "base/stopwatch.h"
#include "tests/support/program/job.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class Hang : public Program {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "a sanitizer must be the first library that is loaded";
    Program::SetUp();
  }
  static Words with_faults(const Words& variables) {
    return Words{"env", std::string("LD_PRELOAD=") + CLUSTER_FAULTS} + variables;
  }
  static Words slow(const std::string& paths, double seconds) {
    return with_faults({"SLOW_PATHS=" + paths, fmt::format("SLOW_SECONDS={}", seconds)});
  }
  Words preparing() const { return {"prepare", at("train.jsonl"), "--out", at("store"), timeout}; }

  const std::string timeout = "cluster.timeout_seconds=4";
};

TEST_F(Hang, AStoppedRankEndsTheJobThoughTheWatchdogsFilesAreSlow) {
  // A round on the board takes 4.5 s. With a shorter timeout, it would count as not answering.
  const std::string longer = "cluster.timeout_seconds=8";
  Job job(2, training("run") + Words{"train.steps=100000", longer},
          slow("/live/", 1.5) + Words{"SLOW_AFTER=" + at("slow")});
  ASSERT_TRUE(job.reaches([&] { return steps_of("run") > 2; }));
  folder.write("slow", "");
  job.signal(1, SIGSTOP);
  const Stopwatch since_stop;
  const Finished finished = job.finish();
  fmt::print("ended after {:.1f} s, with {}\n", since_stop.seconds(), longer);
  EXPECT_EQ(finished.status, 76) << finished.log;
  EXPECT_THAT(finished.log, HasSubstr("too slow to tell who holds the job up"));
}

TEST_F(Hang, ARankThatReadsSlowlyKeepsTheOthersWaitingBeyondAnyDeadline) {
  SKIP_UNLESS_LONG();
  ASSERT_EQ(run(0, preparing() + Words{"--shard-size=1B"}).status, 0);
  const Words command = Words{PROGRAM} + training("run") +
                        Words{"data.train=" + at("store"), "train.steps=1", timeout};
  // Rank 1 reads only rank 0's reports, so it must hear of rank 2's progress from there.
  const Finished finished =
      execute(launcher(2) + command + Words{":", "-n", "1"} + slow("shard-", 0.3) + command, 200);
  EXPECT_EQ(finished.status, 0) << finished.log;
}

TEST_F(Hang, AStuckReadEndsTheCommandAndIsNamed) {
  for (const auto& [ranks, command] : {std::pair{0, preparing()},
                                       {2, {"stats", at("train.jsonl"), timeout}},
                                       {2, training("run") + Words{timeout}}}) {
    const Finished finished =
        execute(launcher(ranks) + slow("clip 30.wav", 1000) + Words{PROGRAM} + command);
    EXPECT_EQ(finished.status, 76) << finished.log;
    EXPECT_THAT(finished.log, ContainsRegex("made no progress .* It is reading .*clip 30.wav, for "
                                            ".*train.jsonl:31"));
  }
}

TEST_F(Hang, PrepareWaitsForASlowRankButNotForAStoppedOne) {
  SKIP_UNLESS_LONG();
  {
    Job job(2, preparing(), slow("clip ", 0.2));
    ASSERT_TRUE(job.reaches([&] { return fs::exists(folder / "store"); }));
    job.signal(1, SIGSTOP);
    const Finished finished = job.finish();
    EXPECT_EQ(finished.status, 76) << finished.log;
    EXPECT_THAT(finished.log, HasSubstr("no answer from the other ranks"));
  }
  // Clips 40 to 47 are all rank 1's, and take twice the timeout.
  const Finished finished = execute(launcher(2) + slow("clip 4", 1) + Words{PROGRAM} + preparing());
  EXPECT_EQ(finished.status, 0) << finished.log;
}

TEST_F(Hang, BenchScalingWaitsForALongRoundOnOneRankButNotForAStoppedOne) {
  const std::string brief = "cluster.timeout_seconds=2";
  Job job(2, {"bench", "scaling", at("small.yaml"), "--repeats=1000000", brief});
  job.signal(0, 0);  // Waits for its start.
  // It is past the first sleeper's deadline, which only news of the round can have put off.
  const Stopwatch since_start;
  ASSERT_TRUE(job.reaches([&] { return since_start.seconds() > 7; })) << job.finish().log;
  job.signal(0, SIGSTOP);
  const Finished finished = job.finish();
  EXPECT_EQ(finished.status, 76) << finished.log;
  EXPECT_THAT(finished.log, ContainsRegex("rank 1 .* no answer from the other ranks"));
}

TEST_F(Hang, AnErrorOfMpiIsAFault) {
  const Finished finished =
      execute(launcher(2) + with_faults({"FAIL_MPI=1"}) + Words{PROGRAM} + training("run"));
  EXPECT_EQ(finished.status, 76);
  EXPECT_THAT(finished.log, AllOf(HasSubstr("MPI failed on"), HasSubstr("MPI_ERR_COUNT")));
}

}  // namespace
}  // namespace headroom::test
