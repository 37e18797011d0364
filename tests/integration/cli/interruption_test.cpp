#include <array>
#include <csignal>
#include <ctime>
#include <random>
#include <thread>

#include "base/stopwatch.h"
#include "checkpoint/retention.h"
#include "tests/support/program/job.h"

namespace headroom::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::SizeIs;

constexpr int kTimeout = 4;

class Interruption : public Program {
 protected:
  Words endless(const std::string& name) const {
    return training(name) + Words{"train.steps=100000"};
  }
  int64_t newest_saved() const {
    const std::vector<int64_t> steps = checkpoint::saved_steps(folder / "run");
    return steps.empty() ? 0 : steps.back();
  }
  bool is_saving() const {
    std::error_code absent;
    const fs::directory_iterator checkpoints(folder / "run/checkpoints", absent);
    return std::any_of(begin(checkpoints), end(checkpoints), [](const fs::path& path) {
      return path.extension() == ".partial" && path.stem().extension() != ".old";
    });
  }

  // Kills a rank or all of them: at start-up, in a step, or in a save.
  void kill_at_random(const Words& overrides, const std::function<int()>& next_ranks) {
    const int kills = wants_long_tests() ? 50 : 9;
    int in_saves = 0;
    for (int kill = 0; kill < kills; ++kill) {
      const int ranks = next_ranks();
      const int64_t resumed = newest_saved();
      Job job(ranks, training("run") + overrides);
      if (kill % 3 > 0) {
        ASSERT_TRUE(job.reaches([&] { return newest_saved() > resumed; })) << job.finish().log;
      }
      if (kill % 3 == 2) {
        ASSERT_TRUE(job.reaches([&] { return is_saving(); }));
      }
      constexpr std::array kMostMicroseconds = {900'000, 80'000, 1'000};
      std::this_thread::sleep_for(
          std::chrono::microseconds(random() % kMostMicroseconds.at(kill % 3)));
      const bool all = random() % 2 == 0;
      for (int rank = 0; rank < (all ? ranks : 1); ++rank)
        job.signal(all ? rank : static_cast<int>(random() % ranks), SIGKILL);
      const Finished finished = job.finish();
      ASSERT_NE(finished.status, 0);
      ASSERT_NE(finished.status, 2) << finished.log;
      ASSERT_EQ(finished.mentions("damaged"), 0) << finished.log;
      in_saves += kill % 3 > 0 && is_saving() ? 1 : 0;
    }
    fmt::print("{} kills, {} of them in a save, by step {}\n", kills, in_saves, steps_of("run"));
    EXPECT_GT(in_saves, 0);
    EXPECT_GE(newest_saved(), kills);
  }

  // Runs on for some steps, and returns those of an uninterrupted run.
  std::vector<Json> finish_both(int ranks, const Words& overrides) {
    const Words ending =
        overrides + Words{fmt::format("train.stop_after={}", steps_of("run") + 20)};
    const Finished finished = run(ranks, training("run") + ending);
    EXPECT_EQ(finished.status, 75) << finished.log;
    EXPECT_EQ(run(ranks, training("whole") + ending + Words{"checkpoint.every_steps=0"}).status,
              75);
    return records("whole/metrics.jsonl");
  }

  std::mt19937 random{4};  // NOLINT(bugprone-random-generator-seed): the test is seeded.
  const Words saving_often = {"train.steps=100000", "checkpoint.every_steps=2",
                              "checkpoint.keep=1"};
};

TEST_F(Interruption, ASignalToAnyOneRankSavesAndStopsAll) {
  for (const auto& [rank, signal, name] :
       {std::tuple{2, SIGUSR1, "SIGUSR1"}, {0, SIGTERM, "SIGTERM"}, {1, SIGINT, "SIGINT"}}) {
    const int64_t before = steps_of("run");
    Job job(3, endless("run"));
    ASSERT_TRUE(job.reaches([&] { return steps_of("run") > before; }));
    job.signal(rank, signal);
    const Finished finished = job.finish();
    EXPECT_EQ(finished.status, 75) << finished.log;
    EXPECT_THAT(finished.log, HasSubstr(fmt::format("{} came on rank {}", name, rank)));
    EXPECT_EQ(newest_saved(), steps_of("run"));
  }
  const std::vector<Json> expected = finish_both(3, {"train.steps=100000"});
  expect_same_training(records("run/metrics.jsonl"), expected, 0);
  EXPECT_THAT(records("run/incidents.jsonl"), SizeIs(0));
}

// As a terminal does it: to a whole pipeline, whose reader dies of it.
class AtATerminal : public Interruption {
 protected:
  void expect_save(const std::string& signal, const Words& start) {
    constexpr const char* kScript = R"(
      set -m
      signal=$0 metrics=$1 before=$2 && shift 2
      (trap : INT TERM HUP XCPU; ulimit -c 0; "$@" 2>&1 | cat; exit "${PIPESTATUS[0]}") &
      trap 'kill -KILL -- -$!' TERM
      until [[ -e $metrics ]] && (($(wc -l <"$metrics") > before)); do kill -0 $! || exit; sleep 0.1; done
      kill -$signal -- -$!
      wait $!)";
    const int64_t before = steps_of("run");
    const Finished finished = execute(
        Words{"bash", "-c", kScript, signal, at("run/metrics.jsonl"), std::to_string(before)} +
        start + endless("run"));
    EXPECT_EQ(finished.status, 75) << signal << finished.out << finished.log;
    EXPECT_GT(newest_saved(), before) << signal;
    EXPECT_EQ(newest_saved(), steps_of("run")) << signal;
  }

  const Words alone = {PROGRAM};
  const Words two_ranks = {source_folder() / "launch/ranks", "-n", "2", PROGRAM};
};

TEST_F(AtATerminal, EachInterruptOfALoneProcessSaves) {
  for (const char* signal : {"INT", "HUP", "XCPU"}) expect_save(signal, alone);
}

TEST_F(AtATerminal, EachInterruptOfLaunchRanksSaves) {
  for (const char* signal : {"INT", "TERM", "HUP"}) expect_save(signal, two_ranks);
}

TEST_F(AtATerminal, AReaderThatHasGoneSaves) {
  constexpr const char* kScript =
      R"("$@" 2>&1 | grep -q "parameters, in"; exit "${PIPESTATUS[0]}")";
  for (const Words& start : {alone, two_ranks}) {
    const int64_t before = steps_of("run");
    EXPECT_EQ(execute(Words{"bash", "-c", kScript, "-"} + start + endless("run")).status, 75);
    EXPECT_GT(newest_saved(), before);
    EXPECT_EQ(newest_saved(), steps_of("run"));
  }
}

TEST_F(Interruption, NohupKeepsARunGoing) {
  Job job(1, endless("run"), {"nohup"});
  ASSERT_TRUE(job.reaches([&] { return steps_of("run") > 0; }));
  job.signal(0, SIGHUP);
  const int64_t then = steps_of("run");
  EXPECT_TRUE(job.reaches([&] { return steps_of("run") > then + 3; }));
}

TEST_F(Interruption, TheJobsEndDrawingNearSavesAndStops) {
  const std::time_t end = std::time(nullptr) + 10;
  const Finished finished =
      execute(Words{"env", "-u", "SLURM_JOB_ID", fmt::format("SLURM_JOB_END_TIME={}", end)} +
              launcher(2) + Words{PROGRAM} + endless("run"));
  EXPECT_EQ(finished.status, 75) << finished.log;
  EXPECT_THAT(finished.log, HasSubstr("time limit drew near"));
  EXPECT_THAT(checkpoint::saved_steps(folder / "run"), testing::ElementsAre(steps_of("run")));
}

class StoppedRank : public Interruption, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(Rank, StoppedRank, testing::Values(0, 2));

TEST_P(StoppedRank, EndsTheJobAndIsNamed) {
  Job job(3, endless("run") + Words{fmt::format("cluster.timeout_seconds={}", kTimeout)});
  ASSERT_TRUE(job.reaches([&] { return steps_of("run") > 2; }));
  job.signal(GetParam(), SIGSTOP);
  const Stopwatch since_stop;
  const Finished finished = job.finish();
  fmt::print("ended after {:.1f} s, with a timeout of {} s\n", since_stop.seconds(), kTimeout);
  EXPECT_LT(since_stop.seconds(), kTimeout + 10);
  EXPECT_EQ(finished.status, 76) << finished.log;
  EXPECT_THAT(finished.log,
              ContainsRegex(fmt::format(
                  "error: .*rank {} \\(.+\\) has been silent.* step [0-9]+, in ", GetParam())));
  const Json incident = records("run/incidents.jsonl").back();
  EXPECT_EQ(incident["kind"], "hang");
  EXPECT_EQ(incident["rank"], GetParam());
}

TEST_F(Interruption, DrillsHangAndKillOnceEach) {
  const Words drills = {"drill.hang=1@5", "drill.kill=0@9", "checkpoint.every_steps=2",
                        fmt::format("cluster.timeout_seconds={}", kTimeout)};
  const Finished hung = run(2, training("run") + drills);
  EXPECT_EQ(hung.status, 76);
  EXPECT_THAT(
      hung.log,
      ContainsRegex("rank 1 \\(.+\\) has made no progress .* step 5, in the backward pass"));
  EXPECT_EQ(run(2, training("run") + drills).status, 128 + SIGKILL);
  expect_same_training(train(2, "run", drills), train(2, "whole"), 0);
  EXPECT_TRUE(fs::exists(folder / "run/finished"));
}

TEST_F(Interruption, ALoneProcessThatHangsEndsItself) {
  const Finished hung =
      run(0, training("run") + Words{"drill.hang=0@2", "cluster.timeout_seconds=2"});
  EXPECT_EQ(hung.status, 76);
  EXPECT_EQ(records("run/incidents.jsonl").at(0)["phase"], "the backward pass");
}

TEST_F(Interruption, KillsOnChangingRanksLoseNothing) {
  ASSERT_NO_FATAL_FAILURE(kill_at_random(saving_often, [&, ranks = 0]() mutable {
    return ranks = 1 + (ranks + static_cast<int>(random() % 2)) % 3;
  }));
  std::vector<Json> expected = finish_both(1, saving_often);
  std::vector<Json> found = records("run/metrics.jsonl");
  ASSERT_THAT(found, SizeIs(expected.size()));
  for (size_t i = 0; i < found.size(); ++i) EXPECT_EQ(found[i]["step"], i + 1);
  // Rounding differs with the number of ranks, and training magnifies it from step to step.
  found.resize(20);
  expected.resize(20);
  expect_same_training(found, expected);
}

TEST_F(Interruption, KillsOnTheSameRanksChangeNoBit) {
  ASSERT_NO_FATAL_FAILURE(kill_at_random(saving_often, [] { return 2; }));
  const std::vector<Json> expected = finish_both(2, saving_often);
  expect_same_training(records("run/metrics.jsonl"), expected, 0);
  for (const char* file : {"rank-0.safetensors", "rank-1.safetensors"}) {
    const auto of = [&](const char* name) {
      return contents_of(checkpoint::checkpoint_path(folder / name, std::ssize(expected)) / file);
    };
    EXPECT_FALSE(of("whole").empty());
    EXPECT_TRUE(of("run") == of("whole"));
  }
  // The newest and the last healthy one, and nothing that a kill left behind.
  EXPECT_THAT(checkpoint::saved_steps(folder / "run"), SizeIs(2));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / "run/checkpoints"), {}), 2);
}

}  // namespace
}  // namespace headroom::test
